package settings

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// A Size is a number of bytes, written as 4096, "64 KiB" or "1.5G". As in
// coreutils, K and KiB are 1024 bytes, and KB is 1000.
type Size int

var (
	sizePattern = regexp.MustCompile(`^(0x[0-9a-f_]+|[0-9._]+(?:e\+?[0-9]+)?)[\s\p{Zs}]*(?:([kmgt])(i?b|i)?|b|bytes?)?$`)
	sizePrefix  = []string{"", "k", "m", "g", "t"}
)

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	if parts := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text)))); parts != nil {
		step := big.NewRat(1024, 1)
		if parts[3] == "b" {
			step = big.NewRat(1000, 1)
		}
		n, ok := parseExact(parts[1])
		for i := 0; ok && sizePrefix[i] != parts[2]; i++ {
			n.Mul(n, step)
		}
		if ok && n.IsInt() && n.Num().IsInt64() {
			*s = Size(n.Num().Int64())
			return nil
		}
	}
	return fmt.Errorf("must be a size such as 4096 or \"64 KiB\", not %q", text)
}

// MarshalText writes a size in the largest unit that is exact.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Size) String() string {
	unit := "B"
	for _, prefix := range sizePrefix[1:] {
		if s == 0 || s%1024 != 0 {
			break
		}
		s, unit = s/1024, strings.ToUpper(prefix)+"iB"
	}
	return fmt.Sprintf("%d %s", int(s), unit)
}
