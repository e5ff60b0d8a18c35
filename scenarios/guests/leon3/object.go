package leon3

import (
	"cmp"
	"context"
	"slices"

	"keyhole/internal/cc"
)

// Object compiles a library against the runtime's headers, into one object for Build's flags to name.
func Object(ctx context.Context, job cc.Job) (string, error) {
	job.Compiler = cmp.Or(job.Compiler, Compiler)
	job.Headers = slices.Concat(job.Headers, embedded("include"))
	job.Flags = slices.Concat(targetFlags, job.Flags, []string{"-no-pie", "-r"})
	return cc.Build(ctx, job)
}
