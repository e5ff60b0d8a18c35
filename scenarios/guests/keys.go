package guests

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"math/big"
	"math/rand/v2"
)

// NewKey returns the contents of a key file for the guest. It is a function of
// the seed, and so fit for experiments only.
func (g Guest) NewKey(seed uint64) []byte {
	state := [32]byte([]byte("........keyhole guests' test key"))
	binary.LittleEndian.PutUint64(state[:], seed)
	random := rand.NewChaCha8(state)
	if g.Key == KeyRSA2048 {
		return seededRSAKey(random)
	}
	key := make([]byte, 32)
	_, _ = random.Read(key) // never fails
	return key
}

// seededRSAKey stands in for rsa.GenerateKey, which cannot be made repeatable.
func seededRSAKey(random *rand.ChaCha8) []byte {
	const e = 65537
	for one := big.NewInt(1); ; {
		p, q := seededPrime(random), seededPrime(random)
		totient := new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one))
		if d := new(big.Int).ModInverse(big.NewInt(e), totient); d != nil {
			public := rsa.PublicKey{N: new(big.Int).Mul(p, q), E: e}
			return x509.MarshalPKCS1PrivateKey(&rsa.PrivateKey{PublicKey: public, D: d, Primes: []*big.Int{p, q}})
		}
	}
}

func seededPrime(random *rand.ChaCha8) *big.Int {
	for candidate := make([]byte, 128); ; {
		_, _ = random.Read(candidate)
		candidate[0] |= 0xc0 // so that a product of two has all 2048 bits
		candidate[len(candidate)-1] |= 1
		if p := new(big.Int).SetBytes(candidate); p.ProbablyPrime(0) {
			return p
		}
	}
}
