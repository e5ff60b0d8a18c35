package linux

import "keyhole/emu/image"

// The flags of open.
const (
	oWriteOnly = 0x1
	oReadWrite = 0x2
	oAccess    = 0x3
	oCreate    = 0x40
	oExclusive = 0x80
	oTruncate  = 0x200
	oAppend    = 0x400
	oNonblock  = 0x800
	oDirectory = 0x10000
	oNoFollow  = 0x20000
	oCloseExec = 0x80000
	oTemporary = 0x400000
)

// file is an open file. Duplicated descriptors share one.
type file struct {
	node    *node
	spelled string // as given to open
	path    string // absolute
	flags   uint64
	offset  int64
	entries []string     // of a folder that is being read
	image   *image.Image // that was mapped through it
}

func (f *file) readable() bool { return f.flags&oAccess != oWriteOnly }
func (f *file) writable() bool { return f.flags&oAccess != 0 }

type descriptor struct {
	*file
	closeOnExec bool
}

var standardStreams = map[string]uint64{
	"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2, "/dev/fd/0": 0, "/dev/fd/1": 1, "/dev/fd/2": 2,
}

func (p *Process) openStandardStreams() {
	p.descriptors = []descriptor{
		{file: &file{node: &node{kind: standardInput, name: "/dev/stdin"}}},
		{file: &file{node: &node{kind: standardOutput}, flags: oWriteOnly}},
		{file: &file{node: &node{kind: standardError}, flags: oWriteOnly}},
	}
}

func (p *Process) file(fd uint64) (*file, error) {
	if i := int(uint32(fd)); i < len(p.descriptors) && p.descriptors[i].file != nil {
		return p.descriptors[i].file, nil
	}
	return nil, eBADF
}

// install gives a file the lowest free descriptor from a number on.
func (p *Process) install(f *file, from, flags uint64) (uint64, error) {
	for fd := from; fd < maxDescriptors; fd++ {
		for uint64(len(p.descriptors)) <= fd {
			p.descriptors = append(p.descriptors, descriptor{})
		}
		if p.descriptors[fd].file == nil {
			p.descriptors[fd] = descriptor{f, flags&oCloseExec != 0}
			return fd, nil
		}
	}
	return 0, eMFILE
}

func (p *Process) close(a args) (uint64, error) {
	f, err := p.file(a[0])
	if err != nil {
		return 0, err
	}
	p.descriptors[uint32(a[0])] = descriptor{}
	f.node.events++
	if img := f.image; img != nil && len(p.config.SecretSymbols) > 0 {
		f.image = nil
		if bias, ok := p.loadedAt(img); ok {
			return 0, p.markSymbols(img, bias)
		}
	}
	return 0, nil
}

func (p *Process) dup(a args) (uint64, error) { return p.fcntl(args{a[0]}) }

func (p *Process) dup2(a args) (uint64, error) {
	if uint32(a[0]) == uint32(a[1]) {
		_, err := p.file(a[0])
		return a[0], err
	}
	return p.dup3(args{a[0], a[1]})
}

func (p *Process) dup3(a args) (uint64, error) {
	f, err := p.file(a[0])
	to := uint64(uint32(a[1]))
	switch {
	case err != nil || to >= maxDescriptors:
		return 0, eBADF
	case to == uint64(uint32(a[0])):
		return 0, eINVAL
	case to < uint64(len(p.descriptors)):
		p.descriptors[to] = descriptor{}
	}
	return p.install(f, to, a[2])
}

func (p *Process) fcntl(a args) (uint64, error) {
	const (
		duplicate, getFD, setFD, getFlags, setFlags, getLock, setLock, waitForLock = 0, 1, 2, 3, 4, 5, 6, 7
		duplicateCloseExec, unlocked, changeable                                   = 1030, 2, oAppend | oNonblock
	)
	f, err := p.file(a[0])
	if err != nil {
		return 0, err
	}
	switch d := &p.descriptors[uint32(a[0])]; uint32(a[1]) {
	case duplicate:
		return p.install(f, uint64(uint32(a[2])), 0)
	case duplicateCloseExec:
		return p.install(f, uint64(uint32(a[2])), oCloseExec)
	case getFD:
		if d.closeOnExec {
			return 1, nil
		}
	case setFD:
		d.closeOnExec = a[2]&1 != 0
	case getFlags:
		return f.flags & (oAccess | changeable), nil
	case setFlags:
		f.flags = f.flags&^changeable | a[2]&changeable
	case getLock:
		var kind [2]byte
		p.abi.arch.ByteOrder.PutUint16(kind[:], unlocked)
		return 0, p.Machine.Write(a[2], kind[:])
	case setLock, waitForLock: // there is no other process to conflict with
	default:
		return 0, eINVAL
	}
	return 0, nil
}

func (p *Process) ioctl(a args) (uint64, error) {
	const setNonblocking, clearCloseExec, setCloseExec = 0x5421, 0x5450, 0x5451
	f, err := p.file(a[0])
	if err != nil {
		return 0, err
	}
	switch request := uint32(a[1]); request {
	case setNonblocking:
		on, err := p.readInt(a[2])
		if f.flags &^= oNonblock; on != 0 {
			f.flags |= oNonblock
		}
		return 0, err
	case clearCloseExec, setCloseExec:
		p.descriptors[uint32(a[0])].closeOnExec = request == setCloseExec
		return 0, nil
	}
	return 0, eNOTTY
}

// checkOpen is all there is to do for calls about caches and locks.
func (p *Process) checkOpen(a args) (uint64, error) {
	_, err := p.file(a[0])
	return 0, err
}

func (p *Process) pipe2(a args) (uint64, error) {
	if err := p.Machine.Write(a[0], p.ints(0, 0)); err != nil {
		return 0, err
	}
	n := &node{kind: pipe}
	from, err := p.install(&file{node: n, flags: a[1] & oNonblock}, 0, a[1])
	if err != nil {
		return 0, err
	}
	to, err := p.install(&file{node: n, flags: a[1]&oNonblock | oWriteOnly}, 0, a[1])
	if err != nil {
		p.descriptors[from] = descriptor{}
		return 0, err
	}
	return 0, p.Machine.Write(a[0], p.ints(uint32(from), uint32(to)))
}

// otherEndOpen reports whether a pipe still has its other end.
func (p *Process) otherEndOpen(f *file) bool {
	for _, d := range p.descriptors {
		if d.file != nil && d.node == f.node && d.writable() != f.writable() {
			return true
		}
	}
	return false
}

const eventSemaphore = 1

func (p *Process) eventfd2(a args) (uint64, error) {
	if a[1]&eventSemaphore != 0 {
		return 0, unsupported("EFD_SEMAPHORE")
	}
	n := &node{kind: eventCounter, count: uint64(uint32(a[0]))}
	return p.install(&file{node: n, flags: a[1]&oNonblock | oReadWrite}, 0, a[1])
}
