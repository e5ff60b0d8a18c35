// Package schedule expands AES-128 and XTEA keys, and goes back from round keys to keys.
package schedule

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The lengths of the schedules.
const (
	AESRounds     = 10
	XTEARoundKeys = 64
)

// Times multiplies in AES's field.
func Times(a, b byte) (product byte) {
	for ; b != 0; b >>= 1 {
		product ^= a * (b & 1)
		a = a<<1 ^ 0x1b*(a>>7)
	}
	return product
}

// SBox is AES's.
var SBox = func() (box [256]byte) {
	box[0] = 0x63
	// 3 generates the field, and 0xf6 is its inverse.
	for x, inverse := byte(1), byte(1); box[x] == 0; x, inverse = Times(x, 3), Times(inverse, 0xf6) {
		box[x] = 0x63
		for i := range 5 {
			box[x] ^= bits.RotateLeft8(inverse, i)
		}
	}
	return box
}()

// stir is the step of the expansion that makes the first column of a round's key.
func stir(key []byte, round int) {
	constant := byte(1)
	for range round - 1 {
		constant = Times(constant, 2)
	}
	key[0] ^= constant
	for i := range 4 {
		key[i] ^= SBox[key[12+(i+1)%4]]
	}
}

// AES returns the eleven round keys, and then those of the equivalent inverse cipher in their order of use.
func AES(key []byte) []byte {
	all, next := slices.Clone(key), slices.Clone(key)
	for round := 1; round <= AESRounds; round++ {
		stir(next, round)
		for i := 4; i < 16; i++ {
			next[i] ^= next[i-4]
		}
		all = append(all, next...)
	}
	for round := AESRounds; round >= 0; round-- {
		roundKey := all[16*round:][:16]
		if round != 0 && round != AESRounds {
			roundKey = mix(roundKey, [4]byte{14, 11, 13, 9})
		}
		all = append(all, roundKey...)
	}
	return all
}

// AESKey returns the key that has the given round key.
func AESKey(roundKey []byte, round int) []byte {
	key := slices.Clone(roundKey)
	for ; round > 0; round-- {
		for i := 15; i >= 4; i-- {
			key[i] ^= key[i-4]
		}
		stir(key, round)
	}
	return key
}

// MixColumns turns a round key of the inverse cipher back into one of the cipher.
func MixColumns(block []byte) []byte { return mix(block, [4]byte{2, 3, 1, 1}) }

func mix(block []byte, factors [4]byte) []byte {
	out := make([]byte, len(block))
	for i := range out {
		for j, factor := range factors {
			out[i] ^= Times(block[i&^3+(i+j)%4], factor)
		}
	}
	return out
}

// XTEARound says that a round's key is sum plus the key's word of that index.
func XTEARound(round int) (sum uint32, word int) {
	sum = uint32(round+1) / 2 * 0x9e3779b9
	return sum, int(sum >> (11 * (round % 2)) & 3)
}

// XTEA returns the round keys in the given byte order.
func XTEA(key []byte, order binary.AppendByteOrder) (all []byte) {
	for round := range XTEARoundKeys {
		sum, word := XTEARound(round)
		all = order.AppendUint32(all, sum+binary.BigEndian.Uint32(key[4*word:]))
	}
	return all
}
