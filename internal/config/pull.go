package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/table"
)

// IsPulled reports whether the gateway reads from the source, which then has no endpoint.
func (e *Source) IsPulled() bool { return e.Type == kafkaType || e.Type == postgresType }

// RowRoute returns the route of a pull source's rows, or nil. A change is routed as it is
// decoded, and waits for a log that cannot be written.
func (e *Source) RowRoute() *route.Route {
	if e.readsEnvelopes() {
		return nil
	}
	return e.Route.Resolved
}

// Version returns a digest of the source's own settings, without its secrets.
func (e *Source) Version() string { return e.digest(false) }

// HasSettingsOf reports whether two sources have the same settings and secrets.
func (e *Source) HasSettingsOf(other *Source) bool { return e.digest(true) == other.digest(true) }

func (e *Source) digest(withSecrets bool) string {
	h := sha256.New()
	writeSettings(h, reflect.ValueOf(e), withSecrets)
	return fmt.Sprintf("%x", h.Sum(nil))
}

// writeSettings writes those at or below v that are set, and nothing that follows from them.
func writeSettings(w io.Writer, v reflect.Value, withSecrets bool) {
	writePart := func(name any, part reflect.Value) {
		_, _ = fmt.Fprintf(w, "%#v{", name)
		writeSettings(w, part, withSecrets)
		_, _ = fmt.Fprint(w, "}")
	}
	switch v.Kind() {
	case reflect.Pointer:
		writeSettings(w, v.Elem(), withSecrets)
	case reflect.Struct:
		for f, value := range v.Fields() {
			if name := f.Tag.Get("koanf"); name != "" && name != "-" && !value.IsZero() {
				writePart(name, value)
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			writePart(key.String(), v.MapIndex(key))
		}
	case reflect.Slice:
		for i := range v.Len() {
			writePart(i, v.Index(i))
		}
	case reflect.String:
		if withSecrets || v.Type() != reflect.TypeFor[Secret]() {
			_, _ = fmt.Fprintf(w, "%q", v.String())
		}
	default:
		_, _ = fmt.Fprint(w, v)
	}
}

// Reach lists the tables that a pull source may write to. A * in a name stands for any run of
// characters.
func (e *Source) Reach() []table.Name {
	names := e.targets()
	if r := e.Route.Resolved; r != nil {
		names = append(names, r.Template.Fill("*"), r.CatchAll())
	}
	for _, entry := range e.entries {
		names = append(names, entry.Log)
	}
	for _, topic := range e.Topics {
		if e.perTopic != nil {
			names = append(names, e.topicTable(topic))
		}
	}
	return names
}
