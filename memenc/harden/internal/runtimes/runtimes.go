// Package runtimes compiles the C code that a rewriter adds to a hardened program.
package runtimes

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path"

	"keyhole/emu/image"
	"keyhole/internal/cc"
)

// Build adds the files in the folder "runtime" of sources to a job, and returns what it links.
func Build(ctx context.Context, job cc.Job, sources embed.FS) (*image.Image, error) {
	for _, file := range cc.Embedded(sources, "runtime/*") {
		if path.Ext(file.Name) == ".h" {
			job.Headers = append(job.Headers, file)
		} else {
			job.Sources = append(job.Sources, file)
		}
	}
	built, err := cc.Build(ctx, job)
	if err != nil {
		return nil, fmt.Errorf("building the runtime: %w", err)
	}
	data, err := os.ReadFile(built)
	if err != nil {
		return nil, err
	}
	return image.Parse("runtime", data, nil)
}
