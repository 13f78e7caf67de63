package row

import (
	"bytes"
	"strconv"

	"github.com/snowgate/snowgate/internal/row/decimal"
	"github.com/snowgate/snowgate/internal/table"
)

// The sizes of the NUMBER columns that inference makes. The scale leaves 20
// digits before the point, which hold any integer of 64 bits.
const (
	fullPrecision = 38
	inferredScale = 18
)

// refuseRounding gives the types that inference chooses a stricter rule. NUMBER
// and FLOAT round because someone chose their size, and here nobody did. The type
// is the only mark that such a column bears, and every replica sees it.
func (c *Checker) refuseRounding() {
	for i := range c.columns {
		switch col := &c.columns[i]; {
		case col.Rules.Type.Kind != "" || col.source != nil:
		case col.Type.Kind == table.Float:
			col.write = (*writer).writeExactFloat
		case col.Type == numberType(0) || col.Type == numberType(inferredScale):
			col.write = (*writer).writeExactNumber
		}
	}
}

func numberType(scale int) table.Type {
	return table.Type{Kind: table.Number, Precision: fullPrecision, Scale: scale}
}

const losesZeros = "which would drop the leading zeros of this text"

func (w *writer) writeExactNumber(col *column, i int) int {
	if end, _, fraction := plainNumber(w.in, i); end != 0 && fraction <= col.Type.Scale {
		return w.writeNumber(col, i)
	}
	text, end := w.scalar(i)
	n, _ := decimal.Parse(text)
	switch _, fraction := n.Places(); {
	case end == stop:
		return stop
	case isPadded(text):
		return w.refuse(TypeMismatch, col, i, losesZeros)
	case col.Type.Scale > 0 && fraction > inferredScale:
		return w.refuse(OutOfRange, col, i, "which would round this number; send at most 18 decimals, or set the column's type to allow rounding")
	}
	return w.writeNumber(col, i)
}

// alwaysSurvives is how many digits any double keeps.
const alwaysSurvives = 15

func (w *writer) writeExactFloat(col *column, i int) int {
	if end, whole, fraction := plainNumber(w.in, i); end != 0 && whole+fraction <= alwaysSurvives {
		return w.writeFloat(col, i)
	}
	text, end := w.scalar(i)
	switch n, ok := decimal.Parse(text); {
	case end == stop:
		return stop
	case isPadded(text):
		return w.refuse(TypeMismatch, col, i, losesZeros)
	case ok && !isDouble(&n, text):
		return w.refuse(OutOfRange, col, i, "which cannot keep every digit of this number; send fewer, or set the column's type to allow rounding")
	}
	return w.writeFloat(col, i)
}

// isPadded recognises codes such as "01234".
func isPadded(text []byte) bool { return at(text, 0) == '0' && isDigit(at(text, 1)) }

// isDouble reports whether text, whose value is n, is how a double is printed: in
// its shortest form or, unless it is a plain integer, in the longer ones of C and
// Java.
func isDouble(n *decimal.Number, text []byte) bool {
	const longest = 18
	f, finite := n.Float(64)
	printsAs := func(decimals int) bool {
		var buf [32]byte
		printed, _ := decimal.Parse(strconv.AppendFloat(buf[:0], f, 'e', decimals, 64))
		return printed.Equal(n)
	}
	digits := n.Significant()
	return finite && (printsAs(-1) || digits <= longest && bytes.ContainsAny(text, ".eE") && printsAs(int(digits)-1))
}
