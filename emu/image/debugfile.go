package image

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"hash/crc32"
	"path"
)

const debugRoot = "/usr/lib/debug"

// findDebugFile looks for separate debug information where gdb does, and takes it only if it belongs to this file.
func (img *Image) findDebugFile() *elf.File {
	if img.readFile == nil {
		return nil
	}
	if id := buildID(img.ELF); len(id) > 2 {
		data, _ := img.readFile(path.Join(debugRoot, ".build-id", id[:2], id[2:]+".debug"))
		if file, err := parseELF(data); err == nil && buildID(file) == id {
			return file
		}
	}
	link := sectionData(img.ELF, ".gnu_debuglink")
	name, _, _ := bytes.Cut(link, []byte{0})
	if len(name) == 0 || len(link) < len(name)+5 {
		return nil
	}
	checksum := img.ELF.ByteOrder.Uint32(link[len(link)-4:])
	dir := path.Dir(img.Path)
	for _, folder := range []string{dir, path.Join(dir, ".debug"), path.Join(debugRoot, dir)} {
		data, err := img.readFile(path.Join(folder, path.Base(string(name))))
		if err == nil && crc32.ChecksumIEEE(data) == checksum {
			file, _ := parseELF(data)
			return file
		}
	}
	return nil
}

func buildID(file *elf.File) string {
	const noteHeader = 16 // three words and "GNU\0"
	note := sectionData(file, ".note.gnu.build-id")
	return hex.EncodeToString(note[min(noteHeader, len(note)):])
}

func sectionData(file *elf.File, name string) []byte {
	if section := file.Section(name); section != nil {
		if data, err := section.Data(); err == nil {
			return data
		}
	}
	return nil
}
