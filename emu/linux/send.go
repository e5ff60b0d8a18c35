package linux

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"keyhole/emu"
)

func (p *Process) send(f *file, buffers []buffer, offset *int64) (uint64, error) {
	if !f.writable() {
		return 0, eBADF
	}
	if f.node.kind == pipe {
		buffers = atMost(maxPipeWrite, buffers)
	}
	buffers, size, err := p.usable(buffers, emu.Read)
	if err != nil || size == 0 {
		return 0, err
	}
	p.traps += size / emu.PageSize
	data, done, sender := make([]byte, size), uint64(0), p.current
	for _, b := range buffers {
		if err := p.Machine.Read(b.addr, data[done:done+b.size]); err != nil {
			return 0, err
		}
		if done += b.size; f.node.kind != pipe {
			p.Machine.Declassify(b.addr, b.size)
		}
	}
	return p.waitFor(f, func() (uint64, error) {
		if f.node.kind == pipe && !p.otherEndOpen(f) {
			return 0, p.brokenPipe(sender)
		}
		return size, p.put(f, data, offset)
	})
}

func (p *Process) brokenPipe(t *thread) error {
	p.raise(t, signal{number: sigPIPE, cause: "it wrote to a closed pipe"})
	return ePIPE
}

// put writes all of data to a file.
func (p *Process) put(f *file, data []byte, offset *int64) error {
	switch n := f.node; n.kind {
	case regular:
		if f.flags&oAppend != 0 {
			*offset = n.size()
		}
		end := min(*offset, maxFileSize) + int64(len(data))
		if err := p.view.resize(n, max(end, n.size())); err != nil {
			return err
		}
		copy(n.data[*offset:], data)
		*offset = end
	case standardOutput:
		return p.putOutput(p.config.Stdout, data)
	case standardError:
		return p.putOutput(p.config.Stderr, data)
	case pipe:
		if len(n.data) >= pipeCapacity {
			return eAGAIN
		}
		if !n.owned {
			n.data, n.owned = append([]byte(nil), n.data...), true
		}
		n.data = append(n.data, data...)
		n.events++
	case eventCounter:
		if len(data) != 8 {
			return eINVAL
		}
		n.count += p.abi.arch.ByteOrder.Uint64(data)
		n.events++
	}
	return nil
}

func (p *Process) putOutput(to io.Writer, data []byte) error {
	if p.output += int64(len(data)); p.output > maxOutput {
		return fmt.Errorf("the guest has printed more than %d MiB", maxOutput>>20)
	}
	if to == nil {
		return nil
	}
	_, err := to.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return p.brokenPipe(p.current)
	} else if err != nil {
		return fmt.Errorf("cannot pass on the guest's output: %w", err)
	}
	return nil
}
