//go:build cgo

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/pgtest"
)

var (
	pgSeeds     = flag.Uint64("pg-seeds", 1, "how many seeds the random test of PostgreSQL plays")
	pgFirstSeed = flag.Uint64("pg-first-seed", 0, "the first of them")
)

func TestRandomDMLAndDDLLeaveEachLatestStateEqualToItsTable(t *testing.T) {
	t.Parallel()
	// The gateway must not depend on how the server spells values.
	server := pgtest.Start(t, "datestyle = 'SQL, DMY'", "timezone = 'America/New_York'", "intervalstyle = sql_standard", "bytea_output = escape", "extra_float_digits = -3")
	for seed := *pgFirstSeed; seed < *pgFirstSeed+*pgSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := newRandomDatabase(t, server, seed)
			d.play(20, false)
			a := newAccount(t)
			g := a.serve(fmt.Sprintf(`sources: {pg: {type: postgres, url: %q, tables: {"public.*": {as: view}, public.whole: {as: merge}}}}`, d.URL))
			d.play(20, false) // beside the first snapshots
			d.awaitEqual(a)
			d.play(60, false) // A snapshot would hide an error of the stream.
			d.awaitEqual(a)
			d.play(30, true)
			g.restart()
			d.play(30, true)
			d.awaitEqual(a)
			d.play(30, false)
			d.awaitEqual(a)
			a.awaitRead("SELECT COUNT(*), SUM(n) FROM keyless_log", strings.Join(d.Rows("SELECT count(*), sum(n) FROM keyless")[0], ","))
			lacks(t, strings.ToUpper(a.read("SHOW OBJECTS")), "QUARANTINE")
			lacks(t, g.stderr.String(), `"level":"ERROR"`)
			g.stop()
		})
	}
}

// A randomDatabase plays an application and its migrations.
type randomDatabase struct {
	*pgtest.DB
	t      *testing.T
	random *rand.Rand
	types  map[string]pgType
	tables []*randomTable
	serial int // for keys and names
	// mergedColumns is how many the merged table had when it was last found equal.
	mergedColumns int
}

// A randomTable has these columns beside id, large and others that never change.
type randomTable struct {
	name     string
	columns  map[string]pgType
	fixed    map[string]pgType
	detached bool
}

func newRandomDatabase(t *testing.T, server *pgtest.Server, seed uint64) *randomDatabase {
	d := &randomDatabase{DB: server.CreateDatabase(t), t: t, random: rand.New(rand.NewPCG(seed, 18)), types: map[string]pgType{}}
	d.Exec("SET datestyle = 'ISO, YMD'; SET timezone = 'UTC'; SET intervalstyle = iso_8601; SET bytea_output = hex; SET extra_float_digits = 1")
	d.Exec(pgTypesSetUp + "; CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1), (1)")
	types := pgTypes()
	d.random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	layouts := [][2]string{
		{"plain", "CREATE TABLE plain (@, PRIMARY KEY (id))"},
		{"whole", "CREATE TABLE whole (@, PRIMARY KEY (id)); ALTER TABLE whole REPLICA IDENTITY FULL"},
		{"indexed", `CREATE TABLE indexed (@, region date NOT NULL DEFAULT 'infinity', CONSTRAINT natural_key UNIQUE (region, id),
			derived text GENERATED ALWAYS AS (id || md5(large)) STORED); ALTER TABLE indexed REPLICA IDENTITY USING INDEX natural_key`},
		// The columns of one partition are in another order.
		{"parted", `CREATE TABLE parted (@, PRIMARY KEY (id)) PARTITION BY HASH (id);
			CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			CREATE SCHEMA parts; CREATE TABLE parts.parted_1 (LIKE parted); ALTER TABLE parts.parted_1 DROP large, ADD large text;
			ALTER TABLE parted ATTACH PARTITION parts.parted_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1)`},
	}
	for n, layout := range layouts {
		table := &randomTable{name: layout[0], columns: map[string]pgType{}, fixed: map[string]pgType{"id": {sql: "bigint"}, "large": {sql: "text"}}}
		definitions := []string{"id int NOT NULL", "large text"}
		for i := n; i < len(types); i += len(layouts) {
			name := d.newName()
			d.types[types[i].sql] = types[i]
			table.columns[name] = types[i]
			definitions = append(definitions, name+" "+types[i].sql)
		}
		d.Exec(strings.Replace(layout[1], "@", strings.Join(definitions, ", "), 1) + "; ALTER TABLE " + table.name + " ALTER large SET STORAGE EXTERNAL")
		d.tables = append(d.tables, table)
		// Each value of each type is in the first snapshot, and then in the stream.
		d.Exec(d.insertAll(table))
	}
	d.tables[2].fixed["derived"] = pgType{sql: "text"}
	d.tables[2].fixed["region"] = pgType{sql: "date", read: "replace(@, '9999-12-31', 'infinity')::date"}
	return d
}

func (d *randomDatabase) next() int {
	d.serial++
	return d.serial
}

func (d *randomDatabase) newName() string { return fmt.Sprint("c", d.next()) }

func anyOf[T any](d *randomDatabase, items []T) T { return items[d.random.IntN(len(items))] }

func pgLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (d *randomDatabase) value(typ pgType) string {
	if d.random.IntN(6) == 0 {
		return "NULL"
	}
	return pgLiteral(anyOf(d, typ.values))
}

// largeValue is stored out of line, so an update that leaves it alone does not send it.
func (d *randomDatabase) largeValue() string {
	return anyOf(d, []string{"NULL", "'small'", fmt.Sprintf("repeat('%d ', 1000)", d.next()), fmt.Sprintf("repeat('%d,', 1200)", d.next())})
}

func (table *randomTable) names() []string { return slices.Sorted(maps.Keys(table.columns)) }

func (d *randomDatabase) insert(table *randomTable, value func(pgType) string) string {
	values := []string{fmt.Sprint(d.next()), d.largeValue()}
	for _, name := range table.names() {
		values = append(values, value(table.columns[name]))
	}
	return fmt.Sprintf("INSERT INTO %s (id, large, %s) VALUES (%s);", table.name, strings.Join(table.names(), ", "), strings.Join(values, ", "))
}

func (d *randomDatabase) insertAll(table *randomTable) (script string) {
	var rows int
	for _, typ := range table.columns {
		rows = max(rows, len(typ.values))
	}
	for i := range rows {
		script += d.insert(table, func(typ pgType) string { return pgLiteral(typ.values[i%len(typ.values)]) })
	}
	return script
}

// play runs transactions, each of a few statements.
func (d *randomDatabase) play(transactions int, withDDL bool) {
	for range transactions {
		var script strings.Builder
		for range 1 + d.random.IntN(3) {
			table := anyOf(d, d.tables)
			if withDDL && d.random.IntN(4) == 0 {
				script.WriteString(d.alter(table) + ";")
			} else if !table.detached {
				script.WriteString(d.change(table) + ";")
			}
		}
		d.Exec(fmt.Sprintf("BEGIN; %s INSERT INTO keyless VALUES (%d); COMMIT", &script, d.random.IntN(3)))
	}
	for _, table := range d.tables {
		if table.detached {
			d.Exec(d.togglePartition(table))
		}
		d.Exec(d.insertAll(table))
	}
}

func (d *randomDatabase) change(table *randomTable) string {
	some := fmt.Sprintf(" WHERE id %% 5 = %d", d.random.IntN(5))
	update := "UPDATE " + table.name + " SET "
	switch n := d.random.IntN(40); {
	case n < 10:
		return d.insert(table, d.value)
	case n < 24:
		name := anyOf(d, table.names())
		return update + name + " = " + d.value(table.columns[name]) + some
	case n < 27:
		return update + "large = " + d.largeValue() + some
	case n < 33: // A new key may be in another partition.
		return update + fmt.Sprintf("id = %d WHERE id = (SELECT %s(id) FROM %s)", d.next(), anyOf(d, []string{"min", "max"}), table.name)
	case n < 35: // A key comes back, with the values of another row.
		return fmt.Sprintf("WITH gone AS (DELETE FROM %[1]s WHERE id = (SELECT min(id) FROM %[1]s) RETURNING id) "+
			"UPDATE %[1]s SET id = (SELECT id FROM gone) WHERE id = (SELECT max(id) FROM %[1]s) AND id > (SELECT id FROM gone)", table.name)
	case n < 37:
		return "DELETE FROM " + table.name + some
	case n < 39:
		return "SAVEPOINT s; DELETE FROM " + table.name + "; ROLLBACK TO s"
	}
	return "TRUNCATE " + table.name
}

func (d *randomDatabase) alter(table *randomTable) string {
	if table.detached {
		return d.togglePartition(table)
	}
	alter := "ALTER TABLE " + table.name
	name := anyOf(d, table.names())
	typ := table.columns[name]
	switch n := d.random.IntN(12); {
	case n < 4 && typ.retypes != nil:
		to := anyOf(d, typ.retypes)
		table.columns[name] = d.types[to]
		return fmt.Sprintf("%s ALTER %s DROP DEFAULT, ALTER %[2]s TYPE %s USING %[2]s::%[3]s", alter, name, to)
	case n < 5: // The type stays, and the values do not.
		return fmt.Sprintf("%s ALTER %s TYPE %s USING %s", alter, name, typ.sql, d.value(typ))
	case n < 6 && len(table.columns) > 1:
		delete(table.columns, name)
		return alter + " DROP " + name
	case n < 7:
		return fmt.Sprintf("%s DROP %s, ADD %[2]s %s", alter, name, typ.sql)
	case n < 8:
		renamed := d.newName()
		delete(table.columns, name)
		table.columns[renamed] = typ
		return alter + " RENAME " + name + " TO " + renamed
	case n < 10 && table.name == "parted":
		return anyOf(d, []func() string{func() string { return "TRUNCATE parted_0" }, func() string { return d.togglePartition(table) }})()
	}
	name = d.newName()
	typ = d.types[anyOf(d, slices.Sorted(maps.Keys(d.types)))]
	table.columns[name] = typ
	return fmt.Sprintf("%s ADD %s %s DEFAULT %s", alter, name, typ.sql, d.value(typ))
}

// togglePartition changes a partition's rows while it is detached, and so in no stream.
func (d *randomDatabase) togglePartition(table *randomTable) string {
	table.detached = !table.detached
	if table.detached {
		return "ALTER TABLE parted DETACH PARTITION parts.parted_1"
	}
	return "DELETE FROM parts.parted_1 WHERE id % 3 = 0; UPDATE parts.parted_1 SET large = " + d.largeValue() +
		"; ALTER TABLE parted ATTACH PARTITION parts.parted_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1)"
}

func (d *randomDatabase) awaitEqual(a *account) {
	d.t.Helper()
	began := time.Now()
	// The merged table goes last, because its tasks hold up the gateway's statements.
	for _, table := range slices.Concat(d.tables[2:], d.tables[:2]) {
		for difference := d.compare(a, table); difference != ""; difference = d.compare(a, table) {
			if time.Since(began) > 3*waitTimeout {
				d.t.Fatalf("%s differs: %s", table.name, difference)
			}
			<-time.After(200*time.Millisecond + min(time.Since(began)/4, 2*time.Second)) // A comparison is slow.
		}
	}
	d.mergedColumns = len(a.sql("SHOW COLUMNS IN TABLE whole"))
}

// merge runs the tasks of the merged table, which may be yet to be made. The gateway puts off
// the refill that new columns call for, and without those a refill would hide a wrong merge.
func (d *randomDatabase) merge(a *account) {
	_, _ = a.Query(d.t.Context(), "EXECUTE TASK whole_merge")
	if columns, err := a.Query(d.t.Context(), "SHOW COLUMNS IN TABLE whole"); err == nil && len(columns.Rows) != d.mergedColumns {
		_, _ = a.Query(d.t.Context(), "EXECUTE TASK whole_refill")
	}
}

// compare returns the first difference between a table and its latest state, or "".
func (d *randomDatabase) compare(a *account, table *randomTable) string {
	if table.name == "whole" {
		d.merge(a)
	}
	state, err := a.Query(d.t.Context(), "SELECT * FROM "+table.name+" ORDER BY id")
	if err != nil {
		return err.Error()
	}
	columns := maps.Clone(table.columns)
	maps.Copy(columns, table.fixed)
	names := slices.Sorted(maps.Keys(columns))
	var own, readBack []string
	for _, name := range names {
		typ := columns[name]
		spell := "quote_nullable(" + cmp.Or(typ.spell, "@::text") + ")"
		own = append(own, strings.ReplaceAll(spell, "@", name))
		readBack = append(readBack, strings.ReplaceAll(strings.ReplaceAll(spell, "@", "("+cmp.Or(typ.read, "@::"+typ.sql)+")"), "@", name))
	}
	want := d.Rows("SELECT " + strings.Join(own, ", ") + " FROM " + table.name + " t ORDER BY t.id")
	if len(want) != len(state.Rows) {
		return fmt.Sprintf("it has %d rows, and its latest state %d", len(want), len(state.Rows))
	}
	for i, cells := range state.Rows {
		exact := exactCells(state.Columns, cells)
		var literals []string
		for _, name := range names {
			literals = append(literals, cmp.Or(exact[name], "NULL")+"::text AS "+name)
			delete(exact, name)
		}
		if len(exact) > 0 {
			return fmt.Sprintf("row %d also has %.100v", i, exact)
		}
		got, err := d.Try("SELECT " + strings.Join(readBack, ", ") + " FROM (SELECT " + strings.Join(literals, ", ") + ") cells")
		if err != nil {
			return fmt.Sprintf("row %d, %.100v: %v", i, literals, err)
		}
		for n, name := range names {
			if got[0][n] != want[i][n] {
				return fmt.Sprintf("row %d has the %s %.200s in %s, and its latest state %.200s", i, columns[name].sql, want[i][n], name, literals[n])
			}
		}
	}
	return ""
}

// exactCells returns the values of a row that are not NULL, as literals. A sibling has the
// exact one, if it has any. Of the gateway's own columns only _UNAVAILABLE counts.
func exactCells(columns []string, cells []*string) map[string]string {
	exact := map[string]string{}
	for i, column := range columns {
		name, _, isSibling := strings.Cut(strings.ToLower(column), "__")
		if cells[i] != nil && (name[0] != '_' || name == "_unavailable") && (isSibling || exact[name] == "") {
			exact[name] = pgLiteral(*cells[i])
		}
	}
	return exact
}
