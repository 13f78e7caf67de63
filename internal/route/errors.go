package route

import (
	"errors"
	"fmt"

	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// NoRoute is the verdict on a row whose value names no table. It quotes no value, since it is
// not known whose masks apply.
func (r *Route) NoRoute() *row.Error {
	return &row.Error{Code: row.NoRoute, Column: r.By, Message: fmt.Sprintf(
		"the value at %s names no table: it is missing or too long, has no ASCII letter or digit, has other letters, or gives a name that the gateway keeps for itself; "+
			"correct it, or set routes.%s.default", r.By, r.Name)}
}

// ShownName is a table's name for messages and logs, unless that would show a masked value.
// r may be nil.
func (r *Route) ShownName(name table.Name) table.Name {
	if r != nil && name != r.CatchAll() && r.IsMasked() {
		return r.Template.Name()
	}
	return name
}

// ShownError is likewise for an error about a table, which may be nil.
func (r *Route) ShownError(name table.Name, err error) error {
	failure, ok := errors.AsType[*problem.Error](err)
	if !ok || r.ShownName(name) == name {
		return err
	}
	return &problem.Error{Code: failure.Code, RetryAfter: failure.RetryAfter, Message: fmt.Sprintf(
		"one of the tables %s does not take its rows; its name is not shown, since a mask hides %s", r.Template.Name(), r.By)}
}
