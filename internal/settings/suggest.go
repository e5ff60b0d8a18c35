package settings

import (
	"fmt"
	"slices"
	"strings"
)

// fold gives a free-form name its proper spelling.
func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// squeeze drops what people vary in a name: letter case and separators.
func squeeze(name string) string { return separators.Replace(fold(name)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Suggest words a hint for a name that is not among the valid ones.
func Suggest(name string, valid []string) string {
	if len(valid) == 0 {
		return "nothing belongs here"
	}
	const longest, mostListed = 100, 16
	name = squeeze(name[:min(len(name), longest)])
	away := func(v string) int { return distance(name, squeeze(v)) }
	nearest := slices.MinFunc(valid, func(a, b string) int { return away(a) - away(b) })
	if away(nearest) <= max(2, len(name)/3) || len(valid) > mostListed {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return "the choices are " + strings.Join(valid, ", ")
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
