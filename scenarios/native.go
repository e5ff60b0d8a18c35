package scenarios

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"keyhole/emu/linux"
	"keyhole/internal/inputs"
)

// checkNative refuses the ways of giving a key that only the emulator has.
func (s *Scenario) checkNative(setting string) error {
	if k := s.key(); k != nil && (k.Path != "" || k.Via == viaMark) {
		return s.errorf(setting, "a native run cannot get its key by key.path or by a mark\nhint: put {key} in guest.args")
	}
	if s.Guest.Arch == "sparc" {
		return s.errorf(setting, "a Leon3 guest cannot run natively\nhint: [cycles] models its time")
	}
	return nil
}

// A native is a guest laid out in a folder, to run on the host's CPU and outside the sandbox.
type native struct {
	linux.Config
	dir string
}

// A nativeRun is how one process ended.
type nativeRun struct {
	status    int
	wall, cpu time.Duration
}

func (g subject) layOut() (n *native, err error) {
	n = &native{Config: g.Config}
	if n.dir, err = os.MkdirTemp("", "keyhole-native"); err != nil {
		return nil, err
	}
	if g.install != nil {
		n.Path = filepath.Join(n.dir, "guest")
		err = g.install(n.Path)
	} else {
		inputs.Note(n.Path)
	}
	if key, ok := n.Files[keyPath]; ok && err == nil {
		err = os.WriteFile(n.dir+keyPath, key, 0o600)
	}
	if err != nil {
		n.remove()
		return nil, err
	}
	n.Args = replaced(n.Args, keyPath, n.dir+keyPath)
	return n, nil
}

func (n *native) remove() { _ = os.RemoveAll(n.dir) } // at worst a temporary folder stays

func (n *native) run(ctx context.Context, stdout io.Writer) (nativeRun, error) {
	cmd := exec.CommandContext(ctx, n.Path)
	cmd.Args = append([]string{n.Name}, n.Args...)
	cmd.Env = append([]string{}, n.Env...) // nil would mean ours
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = n.Dir, stdout, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if n.Stdin != nil {
		cmd.Stdin = io.NewSectionReader(n.Stdin, 0, math.MaxInt64)
	}
	start := time.Now()
	if err := cmd.Run(); ctx.Err() != nil || cmd.ProcessState == nil {
		return nativeRun{}, errors.Join(context.Cause(ctx), err)
	}
	end := cmd.ProcessState
	ran := nativeRun{end.ExitCode(), time.Since(start), end.UserTime() + end.SystemTime()}
	if status := end.Sys().(syscall.WaitStatus); status.Signaled() {
		ran.status = 128 + int(status.Signal())
	}
	return ran, nil
}

func (g subject) runNatively(ctx context.Context, stdout io.Writer) (status int, err error) {
	n, err := g.layOut()
	if err != nil {
		return 0, err
	}
	defer n.remove()
	ran, err := n.run(ctx, stdout)
	return ran.status, err
}
