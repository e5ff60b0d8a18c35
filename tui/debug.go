package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"keyhole/memenc"
	"keyhole/scenarios"
	"keyhole/scenarios/guests"
	"keyhole/tui/internal/debugger"
	"keyhole/tui/internal/text"
)

// debug drives the debugger for its own screen and for memory's.
type debug struct {
	m        *model
	engine   *engine // nil until a screen needs one
	frame    *debugger.Frame
	defended bool
	vectors  bool // show those registers in a narrow window
	attacker bool
}

// An engine is a session, with the commands that wait for it. They run one at a time.
type engine struct {
	session *debugger.Session
	view    debugger.View // belongs to the command that runs
	queue   []command
	cancel  func() // of that command
	started time.Time
	err     error // why there is no session
	build   run   // takes the progress of the defences
}

// A command runs in the background. It may change the view of the frame that follows it.
type command struct {
	do   func(context.Context, *debugger.Session, *debugger.View) error
	then func() // in the foreground, after success; may be nil
}

func (d *debug) busy() bool { return d.engine != nil && d.engine.cancel != nil }

// slow keeps the progress line from flickering at each step.
func (d *debug) slow() bool { return d.busy() && time.Since(d.engine.started) > 4*tickInterval }

func (d *debug) progress() text.Line {
	e := d.engine
	e.build.collect()
	doing := "preparing the guest" + e.build.doing
	if e.session != nil {
		doing = "running: step " + grouped(e.session.Reached())
	}
	return text.Join(text.Accent.Of(spinner(e.started)), text.Plain.Of(" "+doing), text.Faint.Of("  esc stops"))
}

func (d *debug) interrupt() {
	d.engine.queue = nil
	d.engine.cancel()
}

// reset gives the session up. One that is busy is closed when its command returns.
func (d *debug) reset() {
	if d.busy() {
		d.interrupt()
	} else if d.engine != nil {
		d.engine.close()
	}
	d.engine, d.frame = nil, nil
}

func (e *engine) close() {
	if e.session != nil {
		_ = e.session.Close() // nothing more is asked of this run
	}
}

// ensure starts a session unless there is one.
func (d *debug) ensure() {
	s, err := d.m.effective()
	if err != nil || d.engine != nil && d.engine.err == nil {
		return
	}
	d.defended = d.defended && s.HasDefence()
	e, defended := &engine{queue: []command{{}}}, d.defended
	var session *debugger.Session
	d.engine, e.started = e, time.Now()
	e.cancel = d.m.start(func(ctx context.Context) error {
		session, err = startSession(ctx, s, defended, e.build.progress)
		return err
	}, func(err error) {
		e.session, e.err = session, err
		d.finish(e, nil)
	})
}

func startSession(ctx context.Context, s *scenarios.Scenario, defended bool, progress func(scenarios.Progress)) (*debugger.Session, error) {
	if s.IsStudy() {
		return nil, errors.New(s.Name + " is many runs, and the debugger takes one\nhint: press r to make its table")
	}
	config, err := s.Scanned(ctx, defended, progress)
	if err != nil {
		return nil, err
	}
	var builtin func(string) ([]byte, bool)
	if s.Guest.Builtin != "" {
		builtin = guests.Source
	}
	return debugger.Start(config, memenc.Hardware{Mode: memenc.Mode(s.Hardware.Mode), BlockSize: int(s.Hardware.BlockSize)}, builtin)
}

// send queues a command. A key that is held down cannot get far ahead.
func (d *debug) send(c command) {
	const maxWaiting = 32
	if d.ensure(); d.engine == nil {
		d.m.fail(errNothingOpen)
	} else if e := d.engine; len(e.queue) < maxWaiting {
		if e.queue = append(e.queue, c); !d.busy() {
			d.next(e)
		}
	}
}

func (d *debug) next(e *engine) {
	c := e.queue[0]
	var frame *debugger.Frame
	e.queue, e.view.Attacker, e.started = e.queue[1:], d.attacker, time.Now()
	e.cancel = d.m.start(func(ctx context.Context) (err error) {
		if c.do != nil {
			err = c.do(ctx, e.session, &e.view)
		}
		frame = e.session.Frame(e.view)
		return err
	}, func(err error) {
		if e == d.engine {
			if d.frame = cmp.Or(frame, d.frame); err == nil && c.then != nil {
				c.then()
			}
		}
		d.finish(e, err)
	})
}

func (d *debug) finish(e *engine, err error) {
	switch e.cancel = nil; {
	case e != d.engine:
		e.close()
	case e.session == nil || d.m.fail(err):
		e.queue = nil
	case len(e.queue) > 0:
		d.next(e)
	}
}

// move sends a command that changes the present, after which the panes follow it again.
func (d *debug) move(move func(*debugger.Session, context.Context) error) {
	d.send(command{do: func(ctx context.Context, s *debugger.Session, v *debugger.View) error {
		v.Code = nil
		return move(s, ctx)
	}})
}

// moveToStore also lets memory follow, whatever it was pinned to.
func (d *debug) moveToStore(move func(*debugger.Session, context.Context) error) {
	d.send(command{do: func(ctx context.Context, s *debugger.Session, v *debugger.View) error {
		v.Code, v.Memory = nil, nil
		return move(s, ctx)
	}})
}

func (d *debug) seek(step uint64) {
	d.move(func(s *debugger.Session, ctx context.Context) error { return s.Seek(ctx, step) })
}

// look sends a command that changes only the view. It gets the frame as it is by then.
func (d *debug) look(change func(*debugger.Frame, *debugger.View)) {
	d.send(command{do: func(_ context.Context, s *debugger.Session, v *debugger.View) error {
		change(s.Frame(*v), v)
		return nil
	}})
}

// use chooses between the original guest and the defended one.
func (d *debug) use(defended bool) {
	if defended != d.defended {
		d.reset()
		d.defended = defended
	}
	d.ensure()
}

func (d *debug) switchGuest() {
	if s := d.m.scenario; s == nil || !s.HasDefence() {
		d.m.fail(errors.New("the set-up has no defence\nhint: press H to harden, or choose one under 1 Home"))
		return
	}
	d.use(!d.defended)
}

func (d *debug) askPoint(label, initial string, watch bool) {
	d.m.ask(label+" at symbol or address", initial, func(where string) {
		d.send(command{do: func(_ context.Context, s *debugger.Session, _ *debugger.View) error { return s.Toggle(where, watch) }})
	})
}

func (d *debug) askAddress(label string, set func(*debugger.View, *uint64)) {
	d.m.ask(label+" at symbol, register or address", "", func(where string) {
		d.send(command{do: func(_ context.Context, s *debugger.Session, v *debugger.View) error {
			addr, _, err := s.Resolve(where)
			if err == nil {
				set(v, &addr)
			}
			return err
		}})
	})
}

func (d *debug) askStep() {
	d.m.ask("go to step", "", func(typed string) {
		if step, err := strconv.ParseUint(strings.ReplaceAll(typed, ",", ""), 10, 64); err == nil {
			d.seek(step)
		} else {
			d.m.fail(fmt.Errorf("a step is a count of instructions, and not %q", typed))
		}
	})
}

// sharedKeys work in the debugger and in memory.
func (d *debug) sharedKeys() []binding {
	type session = debugger.Session
	return []binding{
		bind("s", "step", "step one instruction", func() { d.move((*session).Step) }),
		bind("u", "back", "step back", func() { d.move((*session).Back) }),
		bind("x", "collision", "run to the next collision", func() { d.moveToStore((*session).NextCollision) }),
		bind("t", "secret store", "run to the next secret store", func() { d.moveToStore((*session).NextSecretStore) }),
		bind("v", "attacker", "the attacker's view, or yours", func() {
			d.attacker = !d.attacker
			d.send(command{})
		}),
		bind("y", "why", "why is the chosen byte secret?", d.why),
		bind("n", "over", "step over a call", func() { d.move((*session).Over) }),
		bind("c", "continue", "continue", func() { d.move((*session).Continue) }),
		bind("f", "finding", "run to the next finding", func() { d.moveToStore((*session).NextFinding) }),
		bind("b", "break", "set or remove a breakpoint", func() { d.askPoint("breakpoint", "", false) }),
		bind("w", "watch", "set or remove a watchpoint", func() { d.askPoint("watchpoint", "", true) }),
		bind("d", "defended", "the defended guest, or the original", d.switchGuest),
		bind("@", "", "go to a step by its number", d.askStep),
		bind("0", "restart", "start again", func() { d.seek(0) }),
	}
}

func (d *debug) why() {
	var causes []debugger.Cause
	var source string
	var addr uint64
	d.send(command{do: func(ctx context.Context, s *debugger.Session, v *debugger.View) (err error) {
		if addr = s.Frame(*v).Cursor; v.Attacker {
			return errors.New("the attacker does not see what is secret\nhint: press v for your own view")
		}
		causes, source, err = s.Why(ctx, addr)
		return err
	}, then: func() { d.showCauses(addr, causes, source) }})
}

func (d *debug) showCauses(addr uint64, causes []debugger.Cause, source string) {
	chosen := 0
	d.m.overlay = &overlay{
		keys: []binding{
			d.m.vertical("", func(by int) { chosen = within(chosen+by, len(causes)) }),
			bind("enter", "go to when it last ran", "", func() {
				if d.m.overlay = nil; len(causes) > 0 {
					d.m.show(d)
					d.seek(causes[chosen].Step)
				}
			}),
		},
		view: func(width, height int) text.Pane {
			var list text.Pane
			for i, c := range causes {
				verb := "from"
				if i == 0 {
					verb = "by"
				}
				line := text.Join(text.Faint.F("%-5s", verb), text.Plain.Of(c.Text).Fit(min(44, width/2-4)), text.Accent.Of(" "+c.Place))
				list = append(list, marked(line, i == chosen, true, width))
			}
			end := text.Secret.Wrap(" the source: "+source, width)
			if len(causes) > 0 {
				end = text.Stack(end, text.Faint.Wrap("\n Each link is the way by which a secret first reached that instruction.", width))
			}
			return text.Titled(fmt.Sprintf("Why the byte at %#x is secret", addr), text.Stack(list.Around(chosen, height-1-len(end)), end), width, height)
		},
	}
}

// grouped writes a count with commas.
func grouped(n uint64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
