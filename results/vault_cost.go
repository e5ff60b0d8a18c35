package results

import (
	"fmt"
	"io"
	"text/tabwriter"
)

// Vault is the defence, with the bytes of .text before and after it.
type Vault struct {
	PlainText uint64 `json:"plain_text"`
	VaultText uint64 `json:"vault_text"`
}

// Metrics implements Section.
func (v *Vault) Metrics() []Metric {
	return []Metric{{"vault.size_ratio", float64(v.VaultText) / float64(v.PlainText), Ratio}}
}

// WriteText implements Section.
func (v *Vault) WriteText(w io.Writer, _ bool) error {
	_, err := fmt.Fprintf(w, "The text grows from %d to %d bytes.\n", v.PlainText, v.VaultText)
	return err
}

// VaultCost compares vaulted programs with plain ones.
type VaultCost struct {
	Rows []VaultCostRow `json:"rows"`
}

// A VaultCostRow is one workload on one ISA. It has Time on x86-64, and Cycles on the Leon3.
type VaultCostRow struct {
	Arch      string       `json:"arch"`
	Name      string       `json:"name"`
	Extra     bool         `json:"extra,omitempty"` // not the paper's, and no part of the mean
	Count     int          `json:"count"`
	PlainText uint64       `json:"plain_text"`
	VaultText uint64       `json:"vault_text"`
	Time      *Time        `json:"time,omitempty"`
	Cycles    *VaultCycles `json:"cycles,omitempty"`
}

// VaultCycles are modelled. The plain program runs without ISR, and the vaulted one with it.
type VaultCycles struct {
	Plain      uint64 `json:"plain"`
	Vault      uint64 `json:"vault"`
	Decryption uint64 `json:"decryption"` // ISR's part of Vault
	KeyChange  uint64 `json:"key_change"` // one load_key, without the kernel's work; no part of Vault
}

func (c *VaultCycles) isrShare() float64 { return 100 * float64(c.Decryption) / float64(c.Plain) }

// overhead is in per cent.
func (r VaultCostRow) overhead() (median, Kind) {
	if r.Cycles != nil {
		return median{value: 100 * (float64(r.Cycles.Vault)/float64(r.Cycles.Plain) - 1)}, ModelledRatio
	}
	m := r.Time.slowdown()
	return median{100 * (m.value - 1), 100 * (m.low - 1), 100 * (m.high - 1), m.bounded}, NativeRatio
}

func (r VaultCostRow) textGrowth() float64 {
	return 100 * (float64(r.VaultText)/float64(r.PlainText) - 1)
}

// mean is the arithmetic mean of the overheads on one ISA.
func (c *VaultCost) mean(arch string) (mean float64, kind Kind, ok bool) {
	rows := 0.0
	for _, r := range c.Rows {
		if r.Arch == arch && !r.Extra {
			var m median
			m, kind = r.overhead()
			mean, rows = mean+m.value, rows+1
		}
	}
	return mean / rows, kind, rows > 0
}

var vaultArches = []string{"x86-64", "sparc"}

// Metrics implements Section.
func (c *VaultCost) Metrics() (metrics []Metric) {
	for _, r := range c.Rows {
		prefix := "vault_cost." + archKey(r.Arch) + "." + r.Name + "."
		overhead, kind := r.overhead()
		metrics = append(metrics, Metric{prefix + "plain_text", float64(r.PlainText), Count},
			Metric{prefix + "vault_text", float64(r.VaultText), Count}, Metric{prefix + "text_percent", r.textGrowth(), Ratio})
		metrics = append(metrics, overhead.metrics(prefix+"overhead_percent", kind)...)
		if cycles := r.Cycles; cycles != nil {
			metrics = append(metrics, Metric{prefix + "vault_percent", overhead.value - cycles.isrShare(), kind},
				Metric{prefix + "isr_percent", cycles.isrShare(), kind},
				Metric{prefix + "plain_cycles", float64(cycles.Plain), ModelledCycles},
				Metric{prefix + "key_change_cycles", float64(cycles.KeyChange), ModelledCycles})
		}
	}
	for _, arch := range vaultArches {
		if mean, kind, ok := c.mean(arch); ok {
			metrics = append(metrics, Metric{"vault_cost." + archKey(arch) + ".mean_percent", mean, kind})
		}
	}
	return metrics
}

// WriteText implements Section.
func (c *VaultCost) WriteText(w io.Writer, _ bool) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, "ISA\tworkload\tcount\t.text, plain\tvaulted\tplain takes\toverhead")
	load := 0.0
	for _, r := range c.Rows {
		fmt.Fprintf(t, "%s\t%s\t%d\t%d\t%d\t", r.Arch, r.Name, r.Count, r.PlainText, r.VaultText)
		if overhead, _ := r.overhead(); r.Cycles != nil {
			fmt.Fprintf(t, "%d cycles\t%.2f%%: the vault %.2f%%, ISR %.2f%%\n",
				r.Cycles.Plain, overhead.value, overhead.value-r.Cycles.isrShare(), r.Cycles.isrShare())
		} else {
			fmt.Fprintf(t, "%.3g s\t%s\n", medianOf(r.Time.Original).value, overhead.text("%"))
			load = max(load, r.Time.OtherLoad)
		}
	}
	for _, arch := range vaultArches {
		if mean, kind, ok := c.mean(arch); ok {
			fmt.Fprintf(t, "Mean overhead on %s, of the paper's workloads: %.2f%% (%s)\n", arch, mean, kind)
		}
	}
	if load >= BusyLoad {
		fmt.Fprintf(t, "warning: other processes kept %.1f cores busy\n", load)
	}
	return t.Flush()
}
