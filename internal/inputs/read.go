package inputs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"keyhole/internal/settings"
)

// Read reads a file that a user named, up to a limit.
func Read(name string, limit settings.Size) ([]byte, error) {
	Note(name)
	var data []byte
	f, err := os.Open(name)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, int64(limit)+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", name, cause.Err)
	}
	if len(data) > int(limit) {
		return nil, fmt.Errorf("cannot read %s: it is larger than %s", name, limit)
	}
	return data, err
}
