package linux

import (
	"debug/elf"
	"fmt"
	"slices"

	"keyhole/emu"
	"keyhole/emu/image"
)

type watchKey struct {
	addr    uint64
	image   *image.Image
	purpose string
}

func (p *Process) watchOnce(key watchKey, f func()) {
	if !p.watched[key] {
		p.watched[key] = true
		p.Machine.Watch(key.addr, func(*emu.Machine) { f() })
	}
}

// watchFunction calls f at each entry to a function, if the mapping holds it.
func (p *Process) watchFunction(mapping emu.Mapping, name string, f func()) {
	img := mapping.Image
	for _, symbol := range img.Lookup(name) {
		offset, ok := img.OffsetOf(symbol.Addr)
		if !ok || !symbol.Function || offset-mapping.Offset >= mapping.End-mapping.Start {
			continue
		}
		addr := mapping.Start + offset - mapping.Offset
		p.watchOnce(watchKey{addr, img, "entry"}, func() {
			if now, bias := p.Machine.ImageAt(addr); now == img && addr-bias == symbol.Addr { // it may have been unmapped
				f()
			}
		})
	}
}

func (p *Process) argument(i int) uint64 { return p.Machine.Reg(p.abi.arch.Args[i]) }

// spellings gives the symbols of a function that takes a pointer and a length, in C and in C++.
func spellings(name string) []string {
	names := []string{name}
	for _, pointer := range []string{"Pv", "PKv", "Ph", "PKh"} {
		for _, length := range "ijlm" {
			names = append(names, fmt.Sprintf("_Z%d%s%s%c", len(name), name, pointer, length))
		}
	}
	return names
}

var classifyNames, declassifyNames = spellings("classify"), spellings("declassify")

func (p *Process) watchFunctions(mapping emu.Mapping) {
	m := p.Machine
	length := func() uint64 { return uint64(max(int32(p.argument(1)), 0)) } // often an int, with rubbish above it
	for _, name := range classifyNames {
		p.watchFunction(mapping, name, func() {
			back, _ := p.abi.returnAddress(m) // only for the label
			m.Classify(p.argument(0), length(), "classify, called before "+m.Where(back))
		})
	}
	for _, name := range declassifyNames {
		p.watchFunction(mapping, name, func() { m.Declassify(p.argument(0), length()) })
	}
	if p.config.TrackHeap {
		p.watchHeap(mapping)
	}
}

func (p *Process) markSecretFiles() error {
	for _, name := range p.config.SecretFiles {
		if fd, ok := standardStreams[name]; ok && fd == 0 {
			p.descriptors[0].node.secret = true
			continue
		}
		n, err := p.view.regularFile(p.dir, name)
		if err != nil {
			return fmt.Errorf("cannot open the secret file %s: %w", image.Printable(name), err)
		}
		n.secret = true
	}
	return nil
}

// markSymbols marks the secret variables of a file whose segments are all mapped. For a library that
// is when the loader closes it: before relocation, so that the taint follows a copy into the program.
func (p *Process) markSymbols(img *image.Image, bias uint64) error {
	for _, name := range p.config.SecretSymbols {
		for _, symbol := range img.Lookup(name) {
			if symbol.Function || symbol.Size == 0 {
				return fmt.Errorf("the secret symbol %s of %s is not a variable with a size",
					image.Printable(name), image.Printable(img.Path))
			}
			p.Machine.Classify(symbol.Addr+bias, symbol.Size, "symbol "+name)
			p.marked = append(p.marked, name)
		}
	}
	if p.interpreter == nil && segmentOf(p.program, elf.PT_DYNAMIC) == nil {
		return p.checkSymbolsFound()
	}
	return nil
}

func (p *Process) checkSymbolsFound() error {
	for _, name := range p.config.SecretSymbols {
		if !slices.Contains(p.marked, name) {
			return fmt.Errorf("no variable is named %s in %s or its libraries\n"+
				"hint: nm lists the symbols; a stripped file has few, and a compiler may fold a static variable away",
				image.Printable(name), image.Printable(p.program.Path))
		}
	}
	return nil
}
