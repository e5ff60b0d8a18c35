package results

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable makes a guest's or a user's text safe to show on one line of a
// terminal or a figure, by escaping whatever is not a visible character.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
