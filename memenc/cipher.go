package memenc

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
)

// xtsUnit is the XTS data unit, a cache line.
const xtsUnit = 64

// Cipher is a memory controller with its key. One goroutine owns it.
type Cipher struct {
	hardware    Hardware
	data, tweak cipher.Block
	// Scratch space lives here, since arguments of an interface's method would go to the heap.
	pad, sum [aesBlock]byte
}

// NewCipher keys the hardware. The key holds two AES-128 keys, for data and for tweaks, as in XTS.
func (h Hardware) NewCipher(key [32]byte) (*Cipher, error) {
	if err := h.Validate(); err != nil {
		return nil, err
	}
	data, _ := aes.NewCipher(key[:16]) // fails only on a wrong key size
	tweak, _ := aes.NewCipher(key[16:])
	return &Cipher{hardware: h.WithDefaults(), data: data, tweak: tweak}, nil
}

// Encrypt puts in dst the ciphertext of the one block at addr, which is aligned.
// Only the counter mode uses version, which must differ for each write to the block.
func (c *Cipher) Encrypt(dst, plain []byte, addr, version uint64) {
	dst = dst[:c.hardware.BlockSize]
	copy(dst, plain)
	switch {
	case c.hardware.Mode == Counter:
		for at := 0; at < len(dst); at += aesBlock {
			c.setPad(c.data, addr+uint64(at), version)
			subtle.XORBytes(dst[at:], dst[at:], c.pad[:])
		}
	case len(dst) == aesBlock:
		c.setTweak(addr)
		xorBlock(dst, &c.pad)
		c.data.Encrypt(dst, dst)
		xorBlock(dst, &c.pad)
	default:
		c.setTweak(addr)
		c.feistel(dst, addr)
	}
}

func xorBlock(dst []byte, pad *[aesBlock]byte) {
	le := binary.LittleEndian
	le.PutUint64(dst, le.Uint64(dst)^le.Uint64(pad[:]))
	le.PutUint64(dst[8:], le.Uint64(dst[8:])^le.Uint64(pad[8:]))
}

func (c *Cipher) setPad(key cipher.Block, low, high uint64) {
	binary.LittleEndian.PutUint64(c.pad[:], low)
	binary.LittleEndian.PutUint64(c.pad[8:], high)
	key.Encrypt(c.pad[:], c.pad[:])
}

// setTweak leaves T(addr) in pad.
func (c *Cipher) setTweak(addr uint64) {
	if c.hardware.Mode == XEX {
		c.setPad(c.tweak, addr, 0)
		return
	}
	c.setPad(c.tweak, addr/xtsUnit, 0)
	le := binary.LittleEndian
	low, high := le.Uint64(c.pad[:]), le.Uint64(c.pad[8:])
	for range addr % xtsUnit / aesBlock { // times x in GF(2^128)
		low, high = low<<1^high>>63*0x87, high<<1|low>>63
	}
	le.PutUint64(c.pad[:], low)
	le.PutUint64(c.pad[8:], high)
}

// feistel is a permutation of a block of another size than AES has, tweaked by pad.
// Its round function is a CBC-MAC of one half, stretched over the other.
func (c *Cipher) feistel(block []byte, addr uint64) {
	const rounds = 4
	left, right := block[:len(block)/2], block[len(block)/2:]
	for round := range byte(rounds) {
		c.sum = c.pad
		c.sum[0] ^= round
		c.sum[1] ^= byte(addr) // two short blocks share an XTS tweak
		c.data.Encrypt(c.sum[:], c.sum[:])
		for at := 0; at < len(right); at += aesBlock {
			subtle.XORBytes(c.sum[:], c.sum[:], right[at:])
			c.data.Encrypt(c.sum[:], c.sum[:])
		}
		for at := 0; at < len(left); at += aesBlock {
			subtle.XORBytes(left[at:], left[at:], c.sum[:])
			c.data.Encrypt(c.sum[:], c.sum[:])
		}
		left, right = right, left
	}
}
