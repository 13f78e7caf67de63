package dialect

import "strings"

// A Statement is one part of a script.
type Statement struct {
	Text  string
	Line  int // where it starts, from 1
	Start int // the same, as an index into the script
}

// Split cuts a script at each semicolon outside strings and comments, and
// leaves out the statements that are empty.
func Split(script string) (statements []Statement, err error) {
	defer Catch(&err)
	line, counted := 1, 0
	for p := NewParser(script); p.peek(0).kind != endToken; p.Accept(";") {
		start := p.peek(0).start
		line, counted = line+strings.Count(script[counted:start], "\n"), start
		if text := p.Source(p.SkipRest); text != "" {
			statements = append(statements, Statement{text, line, start})
		}
	}
	return statements, nil
}
