package reading

import (
	"strings"

	"github.com/snowgate/snowgate/internal/apiclient"
	"github.com/snowgate/snowgate/internal/load/cell"
	"github.com/snowgate/snowgate/internal/table"
)

// A target is the table that the rows are for. One that is yet to be created has
// no columns.
type target struct {
	apiclient.Schema
	// Columns by name: exactly, ignoring case, and ignoring _, - and spaces too.
	// A name that fits several has nil.
	exact, folded, loose map[string]*apiclient.Column
}

func newTarget(schema apiclient.Schema) *target {
	t := &target{Schema: schema, exact: map[string]*apiclient.Column{}, folded: map[string]*apiclient.Column{}, loose: map[string]*apiclient.Column{}}
	add := func(index map[string]*apiclient.Column, name string, c *apiclient.Column) {
		if _, taken := index[name]; taken {
			c = nil
		}
		index[name] = c
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		add(t.exact, c.Name, c)
		add(t.folded, strings.ToUpper(c.Name), c)
		if name := loosen(c.Name); name != "" && !strings.HasPrefix(c.Name, "_") {
			add(t.loose, name, c)
		}
	}
	return t
}

func loosen(name string) string { return table.Loosen(strings.ToUpper(name)) }

// find returns the column that the gateway gives a key to, or nil.
func (t *target) find(key string) *apiclient.Column {
	if c := t.exact[key]; c != nil {
		return c
	}
	if c, ok := t.folded[strings.ToUpper(key)]; ok {
		return c
	}
	return t.loose[loosen(key)]
}

// grows reports whether a key without a column may get one.
func (t *target) grows() bool { return len(t.Columns) == 0 || t.UnknownFields == "evolve" }

// values returns the reader of a key's values.
func (t *target) values(key string, rules *cell.Rules) *cell.Column {
	switch c := t.find(key); {
	case c != nil:
		return cell.Typed(key, c.Type, c.Format != "" || c.Epoch != "", rules)
	case t.grows():
		return cell.Untyped(key, rules)
	}
	return cell.Text(key, rules)
}

// writable returns the columns that rows may fill, in the table's order.
func (t *target) writable() (names []string) {
	for _, c := range t.Columns {
		if !c.Reserved {
			names = append(names, c.Name)
		}
	}
	return names
}

// named returns how many columns the cells name.
func (t *target) named(cells []string) int {
	columns := map[*apiclient.Column]bool{}
	for _, name := range cells {
		if c := t.find(name); c != nil {
			columns[c] = true
		}
	}
	return len(columns)
}
