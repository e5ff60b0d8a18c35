package guests

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"

	"golang.org/x/crypto/chacha20poly1305"
)

// A model is one loop of src/driver.h, on Go's cryptography.
type model struct {
	defaultBytes int
	message      func(key []byte, n int) []byte
	next         func(*state) [][]byte // the output after one more round
}

type state struct {
	key, message []byte
	nonce        [12]byte
	last         [][]byte // the output one round ago; nil at first
	got          [][]byte // the guest's output, for signatures that can only be verified
}

var models = map[string]model{
	"sha512":            {3200, secretMessage, sha512Model},
	"aes-gcm":           {16000, secretMessage, aeadModel(newGCM)},
	"chacha20-poly1305": {32000, secretMessage, aeadModel(chacha20poly1305.New)},
	"base64":            {128, secretMessage, base64Model},
	"x25519":            {0, publicMessage, x25519Model},
	"ed25519":           {32, publicMessage, ed25519Model},
	"ecdsa":             {32, publicMessage, ecdsaModel(p256)},
	"rsa":               {32, publicMessage, rsaModel},
}

func secretMessage(key []byte, n int) []byte {
	mix := func(x, n uint64) uint64 {
		x += n * 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		return x ^ x>>31
	}
	seed := [4]uint64{0, 1, 2, 3}
	for i := range seed {
		for j := range 4 {
			seed[i] = mix(seed[i]^binary.LittleEndian.Uint64(key[8*j:]), 1)
		}
	}
	var message []byte
	for i := uint64(0); len(message) < n; i++ {
		message = binary.LittleEndian.AppendUint64(message, mix(seed[i%4], i))
	}
	return message[:n]
}

func publicMessage(_ []byte, n int) []byte {
	message := make([]byte, n)
	for i := range message {
		message[i] = byte(i)
	}
	return message
}

// feed XORs the previous round's last line into in.
func (s *state) feed(in []byte) {
	if s.last != nil {
		subtle.XORBytes(in, in, s.last[len(s.last)-1])
	}
}

// digest returns what an ECDSA or RSA round signs.
func (s *state) digest() []byte {
	digest := sha256.Sum256(s.message)
	if s.last != nil {
		copy(digest[:], s.last[len(s.last)-2])
	}
	s.feed(digest[:])
	return digest[:]
}

func sha512Model(s *state) [][]byte {
	s.feed(s.message)
	digest := sha512.Sum512(s.message)
	return [][]byte{digest[:]}
}

func newGCM(key []byte) (cipher.AEAD, error) { return cipher.NewGCM(must(aes.NewCipher(key[:16]))) }

func aeadModel(newAEAD func([]byte) (cipher.AEAD, error)) func(*state) [][]byte {
	return func(s *state) [][]byte {
		s.feed(s.nonce[:])
		sealed := must(newAEAD(s.key)).Seal(nil, s.nonce[:], s.message, nil)
		return [][]byte{sealed[:len(s.message)], sealed[len(s.message):]}
	}
}

func base64Model(s *state) [][]byte {
	if s.last != nil && len(s.message) > 0 {
		s.message[0]++
	}
	return [][]byte{base64.StdEncoding.AppendEncode(nil, s.message), s.message}
}

func x25519Model(s *state) [][]byte {
	key := must(ecdh.X25519().NewPrivateKey(s.key))
	if s.last == nil {
		return [][]byte{key.PublicKey().Bytes()}
	}
	return [][]byte{must(key.ECDH(must(ecdh.X25519().NewPublicKey(s.last[0]))))}
}

func ed25519Model(s *state) [][]byte {
	s.feed(s.message)
	key := ed25519.NewKeyFromSeed(s.key)
	return [][]byte{key.Public().(ed25519.PublicKey), s.message, ed25519.Sign(key, s.message)}
}

func rsaModel(s *state) [][]byte {
	key, digest := must(x509.ParsePKCS1PrivateKey(s.key)), s.digest()
	return [][]byte{digest, must(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest))}
}
