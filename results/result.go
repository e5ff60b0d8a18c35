// Package results is the record of an experiment, as plain data, and its renderers.
package results

import (
	"fmt"
	"io"
	"reflect"
	"slices"
)

// ResultVersion is the version of a Result's JSON.
const ResultVersion = 1

// A Result is what one scenario found.
type Result struct {
	Version     int        `json:"version"`
	Scenario    string     `json:"scenario"`
	Description string     `json:"description,omitempty"`
	Provenance  Provenance `json:"provenance"`
	// Stage holds the experiments on the guest as it was given. If there is a defence, they are its control.
	Stage
	Defences
	// Defended holds the same experiments under the defences.
	Defended     *Stage        `json:"defended,omitempty"`
	Expectations []Expectation `json:"expectations,omitempty"`
}

// A Stage has a section for each experiment that ran. Every field is a Section,
// and may also have a method Figure() *Figure or Figures() []Figure.
type Stage struct {
	Exec       *Exec       `json:"exec,omitempty" title:"Run the guest"`
	Cycles     *Cycles     `json:"cycles,omitempty" title:"Count the cycles of a Leon3"`
	Scan       *Scan       `json:"scan,omitempty" title:"Find the stores whose ciphertext repeats"`
	Attack     *Attack     `json:"attack,omitempty" title:"Recover the key from ciphertext alone"`
	Disclosure *Disclosure `json:"disclosure,omitempty" title:"Look for the key in a dump of memory"`
	Time       *Time       `json:"time,omitempty" title:"Time the guest on this machine"`

	TVLA       *TVLA       `json:"tvla,omitempty" title:"Test the power traces for leakage"`
	CPA        *CPA        `json:"cpa,omitempty" title:"Recover the key from power traces"`
	RLWETVLA   *TVLASuite  `json:"rlwe_tvla,omitempty" title:"Test the modules of masked ring-LWE"`
	RLWECycles *RLWECycles `json:"rlwe_cycles,omitempty" title:"Count the cycles of ring-LWE on a Leon3"`

	Masking      *TVLASuite    `json:"masking,omitempty" title:"Test the compiled masked cipher for leakage"`
	Probing      *Probing      `json:"probing,omitempty" title:"Check the gadgets exactly"`
	MaskingCosts *MaskingCosts `json:"masking_costs,omitempty" title:"Measure what masking costs"`

	Injection      *Injection      `json:"injection,omitempty" title:"Inject code"`
	KnownPlaintext *KnownPlaintext `json:"known_plaintext,omitempty" title:"Recover the ISR key from known code"`
	Gadgets        *Gadgets        `json:"gadgets,omitempty" title:"Search the text for gadgets"`
	Overread       *Overread       `json:"overread,omitempty" title:"Read the text as data"`

	VaultDisclosure *VaultDisclosure `json:"vault_disclosure,omitempty" title:"Read all memory between operations"`
	VaultLimits     *VaultLimits     `json:"vault_limits,omitempty" title:"Attack what iVault leaves out"`
	VaultCost       *VaultCost       `json:"vault_cost,omitempty" title:"Measure what the vault costs"`
}

// Defences has a section for each defence that was applied.
type Defences struct {
	Vault  *Vault     `json:"vault,omitempty" title:"Move the key into concealed instructions"`
	Harden *Hardening `json:"harden,omitempty" title:"Rewrite the program to mask what it stores"`
	ISR    *ISR       `json:"isr,omitempty" title:"Randomise the instruction set"`
	MPK    *MPK       `json:"mpk,omitempty" title:"Make the text execute-only"`
}

// A Section is the record of one experiment or defence.
type Section interface {
	WriteText(w io.Writer, full bool) error
	Metrics() []Metric
}

// DefendedPrefix starts the names of the metrics that were taken under the defences.
const DefendedPrefix = "defended."

// Provenance is what a result depends on. It has no date, so that a rerun gives the same file.
type Provenance struct {
	ScenarioSHA256 string            `json:"scenario_sha256"`        // of the settings, whatever their layout
	GuestSHA256    string            `json:"guest_sha256,omitempty"` // of the program's ELF file
	Seed           uint64            `json:"seed"`
	Versions       map[string]string `json:"versions"`
}

// An Expectation is a scenario's claim about a metric, with the verdict.
type Expectation struct {
	Metric
	Want string `json:"want"` // such as ">= 95"
	Met  bool   `json:"met"`
}

// AsExpected reports whether every expectation was met.
func (r *Result) AsExpected() bool {
	return !slices.ContainsFunc(r.Expectations, func(e Expectation) bool { return !e.Met })
}

type titledSection struct {
	Section
	title    string
	defended bool
}

// sections lists what is present, in the order in which it happened.
func (r *Result) sections() (list []titledSection) {
	for i, group := range []any{&r.Stage, &r.Defences, r.Defended} {
		if v := reflect.ValueOf(group); !v.IsNil() {
			for field, value := range v.Elem().Fields() {
				if !value.IsNil() {
					list = append(list, titledSection{value.Interface().(Section), field.Tag.Get("title"), i == 2})
				}
			}
		}
	}
	return list
}

// Metrics lists the figures of every section.
func (r *Result) Metrics() (all []Metric) {
	for _, s := range r.sections() {
		for _, m := range s.Metrics() {
			if s.defended {
				m.Name = DefendedPrefix + m.Name
			}
			all = append(all, m)
		}
	}
	return all
}

// Figures lists the plots of every section.
func (r *Result) Figures() (all []Figure) {
	for _, s := range r.sections() {
		for _, f := range s.figures() {
			if s.defended {
				f.Name, f.Title = "defended-"+f.Name, f.Title+", defended"
			}
			all = append(all, f)
		}
	}
	return all
}

func (s titledSection) figures() []Figure {
	switch plotted := s.Section.(type) {
	case interface{ Figures() []Figure }:
		return plotted.Figures()
	case interface{ Figure() *Figure }:
		if f := plotted.Figure(); f != nil {
			return []Figure{*f}
		}
	}
	return nil
}

// WriteJSON writes the record. For other programs it adds the metrics, which follow from the sections.
func (r *Result) WriteJSON(w io.Writer) error {
	if err := writeIndented(w, struct {
		*Result
		Metrics []Metric `json:"metrics"`
	}{r, r.Metrics()}); err != nil {
		return fmt.Errorf("the result of %s: %w", Printable(r.Scenario), err)
	}
	return nil
}
