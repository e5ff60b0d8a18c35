package scenarios

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"keyhole/emu"
	"keyhole/emu/image"
	"keyhole/emu/linux"
	"keyhole/internal/atomicfile"
	"keyhole/internal/hexkey"
	"keyhole/isr"
	"keyhole/results"
)

// Randomisation describes instruction-set randomisation. As a part of Hardware it holds for every run.
type Randomisation struct {
	Mode    string `toml:"mode" enum:"xor,xor128,transpose,aes" help:"The cipher. The default is aes."`
	Keys    string `toml:"keys" enum:"process,static" help:"By default each process has a new key. A static one is the program's, and travels in its file."`
	Key     string `toml:"key" help:"The static key, in hex. By default it follows from the seed."`
	Returns bool   `toml:"returns" help:"Also encrypt return addresses."`
}

// ISR is Randomisation as a defence, which is compared with a run without it.
type ISR Randomisation

func (r *Randomisation) check(s *Scenario) error {
	if s.Defence.ISR != nil {
		return s.errorf("defence.isr", "with hardware.isr, defence.isr would have no control\nhint: keep one of them")
	}
	return r.checkAs(s, "hardware.isr")
}

func (x *ISR) check(s *Scenario) error { return (*Randomisation)(x).checkAs(s, "defence.isr") }

func (r *Randomisation) checkAs(s *Scenario, table string) error {
	if r.Key != "" && r.Keys == "process" {
		return s.errorf(table+".key", "a given key is static, and cannot be new for each process")
	}
	_, err := r.config(s.Seed)
	return cmp.Or(s.places.Blame(table+".key", err), refuseTime(s, table))
}

func refuseTime(s *Scenario, table string) error {
	if s.Time != nil {
		return s.errorf("time", "a native run has no %s, so its time would say nothing of it\nhint: on the Leon3, use cycles", table)
	}
	return nil
}

func (r *Randomisation) config(seed uint64) (c isr.Config, err error) {
	c = isr.Config{Mode: cmp.Or(isr.Mode(r.Mode), isr.AES), Returns: r.Returns}
	if r.Key != "" {
		key, err := hexkey.Parse([]byte(r.Key))
		if err != nil {
			return c, fmt.Errorf("the ISR key %w", err)
		}
		c.Key, err = isr.NewKey(c.Mode, key)
		return c, err
	}
	if r.Keys == "static" {
		c.Key, err = staticKey(c.Mode, seed)
	}
	return c, err
}

func staticKey(mode isr.Mode, seed uint64) (*isr.Key, error) {
	return isr.RandomKey(mode, emu.Random(seed, "static ISR key"))
}

func (g subject) randomised(c isr.Config) subject {
	g.isr, g.Machine.ISR = &c, c.Hardware()
	g.withoutKey.Machine.ISR = g.Machine.ISR
	return g
}

// image reads the program that the guest will run.
func (g subject) image() (img *image.Image, err error) {
	data, replaced := g.Files[g.Path]
	if !replaced {
		if data, err = os.ReadFile(g.Sysroot + g.Path); err != nil {
			data, err = os.ReadFile(g.Path)
		}
	}
	if err != nil {
		return nil, err
	}
	return image.Parse(g.Name, data, nil)
}

// onHardware gives a guest the randomisation that the scenario, or a note in its file, calls for.
func (s *Scenario) onHardware(guest subject) (subject, error) {
	asked := s.Hardware.ISR
	// A program that cannot be read from here is the loader's business.
	if img, err := guest.image(); err == nil && isr.Encrypted(img) {
		plain, c, err := isr.DecryptFile(img)
		if err != nil {
			return guest, s.places.Blame("guest.elf", err)
		}
		if s.Defence.ISR != nil || asked != nil && *asked != (Randomisation{Mode: string(c.Mode)}) {
			return guest, s.errorf("guest.elf", "%s is already encrypted by %s, and brings its own key\nhint: run it without ISR settings",
				image.Printable(guest.Name), c.Mode)
		}
		for _, config := range []*linux.Config{&guest.Config, &guest.withoutKey} {
			files := map[string][]byte{guest.Path: plain}
			maps.Copy(files, config.Files)
			config.Files = files
		}
		return guest.randomised(c), nil
	}
	if asked == nil {
		return guest, nil
	}
	c, err := asked.config(s.Seed)
	return guest.randomised(c), err
}

// warnOfTextReads tells of the usual reason why a program computes wrongly under ISR.
func (j *job) warnOfTextReads(guest subject) {
	if guest.Machine.ISR == nil {
		return
	}
	var once sync.Once
	guest.Machine.ISR.OnTextRead = func(m *emu.Machine, addr uint64) {
		once.Do(func() {
			if j.result.ISR != nil {
				j.result.ISR.ReadsText = true
			}
			_, _ = fmt.Fprintf(cmp.Or(j.options.Stderr, io.Discard), "keyhole: the guest reads its text as data, at %s, and gets ciphertext\n"+
				"hint: a program that keeps tables in .text computes wrongly under ISR; on SPARC, build with -fno-jump-tables\n", m.Where(addr))
		})
	}
}

func (x *ISR) apply(_ context.Context, j *job, guest subject, into *results.Defences) (subject, error) {
	c, err := (*Randomisation)(x).config(j.Seed)
	if err != nil {
		return guest, err
	}
	img, size, err := guest.concealable()
	if err != nil {
		return guest, err
	}
	if c.Returns && j.Defence.Harden != nil && img.ELF.Machine == elf.EM_SPARC {
		return guest, j.errorf("defence.isr.returns", "a hardened Leon3 program computes with its return addresses, so they cannot be encrypted")
	}
	size.ConcealedBytes = size.CodeBytes
	into.ISR = &results.ISR{Mode: string(c.Mode), KeyBits: 8 * c.Mode.KeySize(), Static: c.Key != nil, Returns: c.Returns, ConcealedText: size}
	if c.Key != nil && j.options.Out != "" {
		file, err := isr.EncryptFile(img, c.Key, c.Returns)
		if err != nil {
			return guest, err
		}
		j.keep(filepath.Base(guest.Name)+".isr", func(path string) error {
			return atomicfile.Write(path, 0o755, func(w io.Writer) error { _, err := w.Write(file); return err })
		})
	}
	guest = guest.randomised(c)
	j.warnOfTextReads(guest)
	return guest, nil
}

// concealmentFlags keep gcc for SPARC from putting jump tables in .text, in the control as well.
func (s *Scenario) concealmentFlags() []string {
	if s.Guest.Arch == "sparc" && (s.Hardware.ISR != nil || s.Defence.ISR != nil || s.Defence.MPK != nil) {
		return []string{"-fno-jump-tables"}
	}
	return nil
}

// concealable measures the program's code, and how much of it has pages to itself.
func (g subject) concealable() (img *image.Image, size results.ConcealedText, err error) {
	if img, err = g.image(); err != nil {
		return nil, size, err
	}
	text, err := img.Text()
	for _, code := range text.Code {
		size.CodeBytes += code.Len()
		for at := code.Start &^ (emu.PageSize - 1); at < code.End; at += emu.PageSize {
			if page := (image.Span{Start: at, End: at + emu.PageSize}); text.OnlyCode(page) {
				size.ConcealedBytes += code.Clip(page).Len()
			}
		}
	}
	return img, size, err
}

// MPK makes the text of the program and its libraries execute-only.
type MPK struct{}

func (*MPK) check(s *Scenario) error { return refuseTime(s, "defence.mpk") }

func (*MPK) apply(_ context.Context, _ *job, guest subject, into *results.Defences) (subject, error) {
	_, size, err := guest.concealable()
	into.MPK = &results.MPK{ConcealedText: size}
	guest.Machine.ExecuteOnly, guest.withoutKey.Machine.ExecuteOnly = true, true
	return guest, err
}
