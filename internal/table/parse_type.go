package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Snowflake's bounds on types.
const (
	maxFraction   = 9
	maxCharacters = 128 << 20
	maxBytes      = 64 << 20
	maxMembers    = 1000 // of one column, at all depths
)

var typeToken = regexp.MustCompile(`"(?:[^"]|"")+"|[\w$]+|\S`)

// ParseType reads a type as SQL writes it, and reports whether it is one that the
// gateway can give a column.
func ParseType(text string) (Type, bool) {
	p := typeParser{tokens: typeToken.FindAllString(text, -1)}
	t := p.readType()
	if p.failed || len(p.tokens) > 0 {
		return Type{}, false
	}
	return t, true
}

type typeParser struct {
	tokens  []string
	members int // so far
	failed  bool
}

func (p *typeParser) require(ok bool) { p.failed = p.failed || !ok }

// next returns "" at the end, and after a failure.
func (p *typeParser) next() string {
	p.require(len(p.tokens) > 0)
	if p.failed {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *typeParser) accept(token string) bool {
	return len(p.tokens) > 0 && strings.EqualFold(p.tokens[0], token) && p.next() != ""
}

func (p *typeParser) readType() Type {
	t := Type{Kind: kindNamed(strings.ToUpper(p.next()))}
	switch t.Kind {
	case Number:
		t.Precision = MaxPrecision
		if p.accept("(") {
			t.Precision = p.integer(1, MaxPrecision)
			if p.accept(",") {
				t.Scale = p.integer(0, min(t.Precision, MaxPrecision-1))
			}
			p.require(p.accept(")"))
		}
	case Varchar:
		t.Length = p.parameter(0, 1, maxCharacters)
	case Binary:
		t.Length = p.parameter(0, 1, maxBytes)
	case Time, TimestampNTZ, TimestampLTZ, TimestampTZ:
		t.Scale = p.parameter(maxFraction, 0, maxFraction)
	case Decfloat:
		p.parameter(MaxPrecision, MaxPrecision, MaxPrecision)
	case Object, Array, Map:
		if p.accept("(") {
			t = Structured(t.Kind, p.readMembers(t.Kind)...)
		}
		p.require(t.IsStructured() || t.Kind != Map)
	case Float, Boolean, Date, Variant, UUID:
	default:
		p.failed = true
	}
	return t
}

// kindNamed resolves Snowflake's synonyms.
func kindNamed(name string) Kind {
	switch name {
	case "INT", "INTEGER", "BIGINT", "SMALLINT", "DECIMAL", "NUMERIC":
		return Number
	case "DOUBLE", "REAL":
		return Float
	case "STRING", "TEXT":
		return Varchar
	case "TIMESTAMP", "DATETIME":
		return TimestampNTZ
	}
	return Kind(name)
}

func (p *typeParser) parameter(fallback, least, most int) int {
	if !p.accept("(") {
		return fallback
	}
	n := p.integer(least, most)
	p.require(p.accept(")"))
	return n
}

func (p *typeParser) integer(least, most int) int {
	n, err := strconv.Atoi(p.next())
	p.require(err == nil && least <= n && n <= most)
	return n
}

// readMembers reads up to the closing parenthesis.
func (p *typeParser) readMembers(kind Kind) (members []Member) {
	if kind == Object && p.accept(")") {
		return nil
	}
	for more := true; more; more = p.accept(",") {
		var name string
		if kind == Object {
			name = p.fieldName()
			p.require(!slices.ContainsFunc(members, func(m Member) bool { return m.Name == name }))
		}
		p.members++
		p.require(p.members <= maxMembers)
		member := Member{Name: name, Type: p.readType(), NotNull: p.accept("NOT")}
		p.require(!member.NotNull || p.accept("NULL"))
		members = append(members, member)
	}
	p.require(p.accept(")"))
	switch kind {
	case Array:
		p.require(len(members) == 1)
	case Map:
		key := &members[0]
		p.require(len(members) == 2 && (key.Type.Kind == Varchar || key.Type.Kind == Number && key.Type.Scale == 0))
		key.NotNull = true
	default:
	}
	return members
}

// fieldName keeps the case of a name, even without quotes.
func (p *typeParser) fieldName() string {
	token := p.next()
	name, err := ParseIdentifier(token)
	p.require(err == nil)
	if strings.HasPrefix(token, `"`) {
		return name
	}
	return token
}
