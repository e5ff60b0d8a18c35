package hexkey

import "testing"

func TestParse(t *testing.T) {
	for _, text := range []string{"00abff", "0X00ABFF\r\n", "00:ab:ff", " 00 ab\nff\n", "0x00, 0xab, 0xff", "\ufeff00abff"} {
		if key, err := Parse([]byte(text)); string(key) != "\x00\xab\xff" {
			t.Errorf("%q gave %x, %v", text, key, err)
		}
	}
	for _, text := range []string{"", "0x", "abc", "a:b", "0g", "\xff\x00"} {
		if key, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q gave %x", text, key)
		}
	}
}
