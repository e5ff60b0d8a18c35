package cc

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type compiler struct{ name, path, version string }

func findCompiler(ctx context.Context, name string) (compiler, error) {
	c := compiler{name: cmp.Or(name, "gcc")}
	path, err := exec.LookPath(c.name)
	if err != nil {
		return c, fmt.Errorf("cannot find the compiler %q", c.name)
	}
	if c.path, err = filepath.Abs(path); err != nil {
		return c, err
	}
	c.version, err = c.run(ctx, "", "report its version", "--version")
	return c, err
}

// compile builds job under dir. It returns the output and every file from
// outside dir that the preprocessor or the linker read.
func (c compiler) compile(ctx context.Context, job Job, dir string) (output string, inputs []string, err error) {
	src := filepath.Join(dir, "src")
	if err := writeFiles(src, job.files()); err != nil {
		return "", nil, err
	}
	// With several sources a dependency file would keep only the last one's
	// headers; standard output keeps them all.
	args := []string{"-I.", "-ffile-prefix-map=" + src + "=.", "-MD", "-MF", "-"}
	for _, f := range job.Sources {
		args = append(args, f.Name)
	}
	args = append(args, job.Flags...)
	args = append(args, "-o", "../output")
	if links(job.Flags) {
		args = append(args, "-Wl,--dependency-file=../link.d")
	}
	rules, err := c.run(ctx, src, "build "+job.firstSource(), args...)
	if err != nil {
		return "", nil, err
	}
	inputs = headerInputs(rules)
	if links(job.Flags) {
		rules, err := os.ReadFile(filepath.Join(dir, "link.d"))
		if err != nil {
			return "", nil, fmt.Errorf("the linker did not list its inputs: %w", err)
		}
		inputs = append(inputs, linkerInputs(string(rules))...)
	}
	inputs = slices.DeleteFunc(inputs, func(path string) bool {
		return !filepath.IsAbs(path) || strings.HasPrefix(path, dir+string(filepath.Separator))
	})
	slices.Sort(inputs)
	return filepath.Join(dir, "output"), slices.Compact(inputs), nil
}

// run returns the compiler's standard output. goal words a failure.
func (c compiler) run(ctx context.Context, dir, goal string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	if dir != "" {
		// Intermediate objects are then neither left behind nor taken for inputs.
		cmd.Env = append(cmd.Environ(), "TMPDIR="+dir)
	}
	// A killed driver's children keep the pipes open.
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		detail := cmp.Or(strings.TrimRight(stderr.String(), "\n"), err.Error())
		return "", fmt.Errorf("%s failed to %s\n%s", c.name, goal, detail)
	}
	return stdout.String(), nil
}

func writeFiles(dir string, files []File) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(dir, f.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, f.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
