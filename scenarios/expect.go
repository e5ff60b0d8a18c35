package scenarios

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"keyhole/internal/settings"
	"keyhole/results"
)

// Expect holds a condition for each metric that it names.
type Expect map[string]Condition

// A Condition is a number, true or false, a comparison such as ">= 95", or a
// range with both its ends such as "0.4 to 0.6".
type Condition string

// UnmarshalText refuses what is not a condition.
func (c *Condition) UnmarshalText(text []byte) error {
	*c = Condition(strings.ToLower(strings.Join(strings.Fields(string(text)), " ")))
	_, err := c.holds(0)
	return err
}

// comparisons are in the order in which to try them as prefixes.
var comparisons = []struct {
	sign  string
	holds func(value, bound float64) bool
}{
	{">=", func(v, b float64) bool { return v >= b }},
	{"<=", func(v, b float64) bool { return v <= b }},
	{"!=", func(v, b float64) bool { return v != b }},
	{">", func(v, b float64) bool { return v > b }},
	{"<", func(v, b float64) bool { return v < b }},
	{"==", equal}, {"=", equal}, {"", equal},
}

func equal(a, b float64) bool { return a == b }

func (c Condition) holds(value float64) (bool, error) {
	text := strings.NewReplacer("true", "1", "false", "0").Replace(string(c))
	if from, to, ok := strings.Cut(text, " to "); ok {
		low, lowErr := settings.ParseNumber(from)
		high, highErr := settings.ParseNumber(to)
		if lowErr == nil && highErr == nil && low <= high {
			return low <= value && value <= high, nil
		}
	}
	for _, comparison := range comparisons {
		if rest, ok := strings.CutPrefix(text, comparison.sign); ok {
			if bound, err := settings.ParseNumber(rest); err == nil {
				return !math.IsNaN(value) && comparison.holds(value, bound), nil
			}
		}
	}
	return false, fmt.Errorf(`must be a condition such as 0, true, ">= 95" or "0.4 to 0.6", not %q`, string(c))
}

// Sections lists what the names of the scenario's metrics will start with.
func (s *Scenario) Sections() (sections []string) {
	for _, each := range s.experiments() {
		sections = append(sections, each.key)
		if len(s.defences()) > 0 {
			sections = append(sections, results.DefendedPrefix+each.key)
		}
	}
	for _, each := range s.defences() {
		sections = append(sections, strings.TrimPrefix(each.key, "defence."))
	}
	return sections
}

// check spares a long run whose expectation names a section that will not be there.
func (e Expect) check(s *Scenario) error {
	sections := s.Sections()
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if !slices.ContainsFunc(sections, func(section string) bool { return strings.HasPrefix(name, section+".") }) {
			return s.errorf("expect."+name, "nothing in this scenario measures %q\nhint: its metrics start with %s",
				name, strings.Join(sections, ", "))
		}
	}
	return nil
}

// expectations are the scenario's own, or else that every experiment ends clean, under the defences if there are any.
func (s *Scenario) expectations() Expect {
	if len(s.Expect) > 0 {
		return s.Expect
	}
	prefix, all := "", Expect{}
	if len(s.defences()) > 0 {
		prefix = results.DefendedPrefix
	}
	for _, each := range s.experiments() {
		for name, condition := range each.part.clean(s) {
			all[prefix+name] = condition
		}
	}
	return all
}

// judge adds the verdicts to a result, in the order of its metrics.
func (s *Scenario) judge(r *results.Result) error {
	open := maps.Clone(s.expectations())
	var names []string
	for _, m := range r.Metrics() {
		names = append(names, m.Name)
		if condition, ok := open[m.Name]; ok {
			met, err := condition.holds(m.Value)
			if err != nil {
				return s.errorf("expect."+m.Name, "expect.%s %w", m.Name, err)
			}
			r.Expectations = append(r.Expectations, results.Expectation{Metric: m, Want: string(condition), Met: met})
			delete(open, m.Name)
		}
	}
	if len(open) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(open)))
		return s.errorf("expect."+name, "the result has no metric %q\nhint: %s", name, settings.Suggest(name, names))
	}
	return nil
}
