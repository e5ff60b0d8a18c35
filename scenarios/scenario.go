// Package scenarios describes an experiment as data, and runs it. Every command
// of keyhole builds a Scenario and calls Run.
//
// A family of experiments is one file here. Its settings are a struct that
// implements measurement or defence, and a field of Scenario or Defence. Reading,
// checking, --set, the JSON Schema and the reference all follow from the
// struct's tags, which package internal/settings describes.
package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"keyhole/internal/settings"
	"keyhole/memenc"
)

// formatVersion is the version of the scenario format.
const formatVersion = 1

// A Scenario names a guest, the experiments to run on it and what to expect.
// With a defence, every experiment runs twice: without it, as the control, and with it.
type Scenario struct {
	Version     int    `toml:"version" help:"The version of this format, which is 1."`
	Extends     string `toml:"extends" help:"A built-in scenario to start from. Its name, description and expectations are not inherited."`
	Name        string `toml:"name" help:"The name in reports. The default is the file's."`
	Description string `toml:"description" help:"What the scenario shows. Lists give its first line."`
	Seed        uint64 `toml:"seed" help:"Decides the test keys, and the guest's time and randomness."`

	Guest    Guest    `toml:"guest" help:"The program: one of elf, sources and builtin."`
	Key      *Key     `toml:"key" help:"A test key that keyhole hands to the guest. Built-in guests have one by default."`
	Secrets  Secrets  `toml:"secrets" help:"What is secret, besides what the guest marks by itself."`
	Hardware Hardware `toml:"hardware" help:"The memory encryption."`
	Observer Observer `toml:"observer" help:"When the attacker gets to read ciphertext."`

	// The experiments, in the order in which they run.
	Exec       *Exec       `toml:"exec" help:"Run the guest and record how it ends. This is the default if there is nothing else to do."`
	Cycles     *Cycles     `toml:"cycles" help:"Count the modelled cycles of a Leon3 guest, by cause."`
	Scan       *Scan       `toml:"scan" help:"Find the stores of secrets whose ciphertext repeats."`
	Attack     *Attack     `toml:"attack" help:"Recover the test key from what the observer sees."`
	Disclosure *Disclosure `toml:"disclosure" help:"Dump all that the guest can read. Look there for the test key, whole or as two shares, and count the bytes that depend on a secret."`
	Time       *Time       `toml:"time" help:"Time the guest on this machine's CPU, outside the sandbox, and against the original if there is a defence."`
	Observe    *Observe    `toml:"observe" help:"Export what the observer sees, as .npy files with an index, to the folder observations."`

	Power      *Power      `toml:"power" help:"The function whose power traces tvla and cpa take, its inputs, and how it leaks."`
	TVLA       *TVLA       `toml:"tvla" help:"Test the power traces for leakage, fixed against random."`
	CPA        *CPA        `toml:"cpa" help:"Recover a key from the power traces by correlation."`
	RLWETVLA   *RLWETVLA   `toml:"rlwe_tvla" help:"Test the modules of the built-in masked ring-LWE. It needs no guest."`
	RLWECycles *RLWECycles `toml:"rlwe_cycles" help:"Count the Leon3 cycles and the stack of the built-in ring-LWE. It needs no guest."`

	Masking      *Masking      `toml:"masking" help:"Test a built-in masked cipher's power traces for leakage. It needs no guest."`
	Probing      *Probing      `toml:"probing" help:"Check a masking scheme's gadgets exactly, in the probing model. It needs no guest."`
	MaskingCosts *MaskingCosts `toml:"masking_costs" help:"Measure the built-in masked ciphers on a Leon3, by order. It needs no guest."`

	Injection      *Injection      `toml:"injection" help:"Inject code into the built-in guest victim, and count how it ends."`
	KnownPlaintext *KnownPlaintext `toml:"known_plaintext" help:"Recover the ISR key from the encrypted text and some known code."`
	Gadgets        *Gadgets        `toml:"gadgets" help:"Count the gadgets that a reader of the text finds."`
	Overread       *Overread       `toml:"overread" help:"Count how much of the code a data read discloses."`

	VaultDisclosure *VaultDisclosure `toml:"vault_disclosure" help:"Search the memory of plain and vaulted programs for their keys. It needs no guest."`
	VaultLimits     *VaultLimits     `toml:"vault_limits" help:"Try the attacks on a vault that the iVault paper leaves out. It needs no guest."`
	VaultCost       *VaultCost       `toml:"vault_cost" help:"Measure the text and the time of plain and vaulted programs. It needs no guest."`

	Defence Defence `toml:"defence" help:"The defences. Every experiment runs without them and with them."`
	Expect  Expect  `toml:"expect" help:"Conditions on metrics, which decide the exit status."`

	// One scenario can stand for many runs.
	Quick   Changes `toml:"quick" help:"Settings that --quick applies."`
	Sweep   Changes `toml:"sweep" help:"A list of values for any settings. Every combination runs."`
	Repeats int     `toml:"repeats" min:"1" max:"10000" help:"Run everything with this many seeds, from seed on, and give means with 95% intervals."`
	Table   *Table  `toml:"table" help:"How to lay the runs out."`

	// Dir is what relative paths start from, and the guest's working directory. Empty means here.
	Dir string

	file   string // that it was read from
	places settings.Places
}

// Defence holds the defences, in the order in which they are applied.
type Defence struct {
	Vault  *Vault  `toml:"vault" help:"Keep the key of guest.vault in concealed instructions. On the Leon3 this brings ISR with AES."`
	Harden *Harden `toml:"harden" help:"Rewrite the program to mask what it stores. The result is kept as the file hardened."`
	ISR    *ISR    `toml:"isr" help:"Instruction-set randomisation: code is ciphertext to data reads."`
	MPK    *MPK    `toml:"mpk" help:"Execute-only text, by a protection key on every page that holds only code."`
}

// Secrets are the marks that need no help from the guest.
type Secrets struct {
	Files   []string `toml:"files" help:"Files whose contents are secret when the guest reads them. {key} is the test key's file."`
	Symbols []string `toml:"symbols" help:"Variables whose first contents are secret. NAME@FUNCTION marks one on entry to that function."`
}

// Hardware describes the memory controller.
type Hardware struct {
	Mode      string        `toml:"mode" enum:"xex,xts,counter" help:"xex, the default, and xts are deterministic. counter makes every write fresh, and is the negative control."`
	BlockSize settings.Size `toml:"block_size" help:"The bytes whose ciphertext changes as one: a power of two from 8 to 256. The default is 16."`

	ISR *Randomisation `toml:"isr" help:"Instruction-set randomisation for every run, without a control. See defence.isr."`
}

func (h *Hardware) model() memenc.Hardware {
	return memenc.Hardware{Mode: memenc.Mode(h.Mode), BlockSize: int(h.BlockSize)}
}

func (h *Hardware) check(s *Scenario) error {
	return s.places.Blame("hardware.block_size", h.model().Validate())
}

// A checker is a table with rules that its tags cannot express. Its errors come from Scenario.errorf.
type checker interface {
	check(*Scenario) error
}

// New returns an empty scenario of the current version.
func New() *Scenario {
	s := settings.New[Scenario]()
	s.Version = formatVersion
	return s
}

// Validate reports the first mistake that can be found without running anything.
func (s *Scenario) Validate() error {
	if err := s.checkVersion(); err != nil {
		return err
	}
	err := settings.Check(s, s.places)
	if s.IsStudy() { // whose runs may each complete it
		return err
	}
	settings.Each(s, func(_ string, c checker) {
		if err == nil {
			err = c.check(s)
		}
	})
	return err
}

func (s *Scenario) checkVersion() error {
	switch {
	case s.Version == 0:
		return s.places.Blame("version", errors.New("the scenario has no version\nhint: start it with the line: version = 1"))
	case s.Version != formatVersion:
		return s.errorf("version", "the scenario has version %d, and this keyhole reads version %d", s.Version, formatVersion)
	}
	return nil
}

// errorf words a mistake in a setting, after the place where it was made.
func (s *Scenario) errorf(key, format string, args ...any) error {
	return s.places.Blame(key, fmt.Errorf(format, args...))
}

// path makes one of the scenario's paths absolute.
func (s *Scenario) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	absolute, _ := filepath.Abs(name)
	return cmp.Or(absolute, name)
}
