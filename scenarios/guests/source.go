package guests

// Source returns a source file or header of the built-in guests, by its name without a folder.
func Source(name string) ([]byte, bool) {
	f, err := file(name)
	return f.Data, err == nil
}
