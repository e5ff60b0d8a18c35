package guests

import (
	"bytes"
	"crypto/x509"
	"testing"
)

func TestNewKeyIsAFunctionOfTheSeed(t *testing.T) {
	for _, g := range []Guest{{Key: KeyRaw32}, {Key: KeyRSA2048}} {
		if key := g.NewKey(1); !bytes.Equal(key, g.NewKey(1)) || bytes.Equal(key, g.NewKey(2)) {
			t.Errorf("%s keys do not follow the seed", g.Key)
		}
	}
	key, err := x509.ParsePKCS1PrivateKey(Guest{Key: KeyRSA2048}.NewKey(1))
	if err != nil || key.N.BitLen() != 2048 {
		t.Errorf("not a 2048-bit RSA key: %v", err)
	}
}
