package cc

import (
	"embed"
	"io/fs"
	"path"
)

// Embedded returns the files that match a pattern, in order and under their base names.
func Embedded(files embed.FS, pattern string) (list []File) {
	names, _ := fs.Glob(files, pattern) // patterns are constants
	for _, name := range names {
		data, _ := files.ReadFile(name)
		list = append(list, File{Name: path.Base(name), Data: data})
	}
	return list
}
