// Package observed holds what an observer of encrypted memory sees. It imports
// nothing, so that attacks can read observations without reaching the machine.
package observed

// Look is one reading of memory. Looks that show no change and no new page are
// left out, but still numbered. A look and its slices are valid only during the call that passes it.
type Look struct {
	// Number counts the observer's looks from 1. It says nothing of missed steps.
	Number uint64
	// Page is the address of the code page that ran last, or 0 if the observer cannot tell.
	Page uint64
	// Changes are the blocks whose ciphertext differs from the last look, in order of address.
	Changes []Change
}

// Change is a block whose ciphertext has changed.
type Change struct {
	Addr          uint64
	Before, After []byte
}
