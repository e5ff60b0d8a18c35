package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"keyhole/scenarios"
)

type initCommand struct {
	Out string `short:"o" placeholder:"FILE" help:"Write a new file, and not to the standard output."`
	programFlags
}

func (*initCommand) Help() string {
	return "The program runs once in the emulator, to see whether it has a secret to scan for. " +
		"For example: keyhole init -o sign.toml ./sign key.bin && keyhole run sign.toml"
}

func (c *initCommand) Run(ctx context.Context) error {
	s, err := c.scenario()
	if err != nil {
		return err
	}
	if _, err := os.Lstat(c.Out); err == nil {
		return fmt.Errorf("%s exists already, and will not be overwritten", c.Out)
	}
	text, err := scenarios.Template(ctx, s, filepath.Dir(c.Out))
	if err != nil {
		return err
	}
	return emit(c.Out, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}
