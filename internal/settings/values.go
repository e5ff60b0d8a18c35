package settings

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// parseValue reads text from a command line or a tag, where a string needs no quotes.
func parseValue(t reflect.Type, text string) any {
	var parsed struct{ V any }
	if _, err := toml.Decode("v = "+text, &parsed); err != nil {
		return text
	}
	if _, quoted := parsed.V.(string); !quoted && bare(t).Kind() == reflect.String {
		return text
	}
	return parsed.V
}

// assign converts a TOML value, or nil for a table. Its errors complete a
// sentence that starts with the key.
func assign(v reflect.Value, value any) error {
	switch {
	case isTable(v.Type()):
		return assignTable(v, value)
	case isOpen(v.Type()) && value == nil:
		return nil
	case isOpen(v.Type()) && value == false:
		v.SetZero()
		return nil
	case isOpen(v.Type()):
		return errNeedsTable
	case value == nil:
		return errors.New("is a value, not a table")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return assign(v.Elem(), value)
	case isText(v.Type()):
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(fmt.Append(nil, value))
	case v.Kind() == reflect.Interface:
		v.Set(reflect.ValueOf(value))
		return nil
	case v.Kind() == reflect.Slice:
		return assignList(v, value)
	case v.Kind() == reflect.String:
		text, ok := value.(string)
		if !ok {
			return errors.New("must be text in quotes")
		}
		v.SetString(text)
		return nil
	}
	return assignScalar(v, strings.ToLower(strings.TrimSpace(fmt.Sprint(value))))
}

func assignTable(v reflect.Value, value any) error {
	switch {
	case value == nil || value == true:
		open(v)
	case value == false && v.Kind() == reflect.Pointer:
		v.SetZero()
	default:
		return errNeedsTable
	}
	return nil
}

func assignList(v reflect.Value, value any) error {
	items, ok := value.([]any)
	if !ok {
		return errors.New(`must be a list in brackets, such as ["a", "b"]`)
	}
	v.SetZero()
	for i, item := range items {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := assign(v.Index(i), item); err != nil {
			return fmt.Errorf("item %d %w", i+1, err)
		}
	}
	return nil
}

func assignScalar(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.Bool:
		if text != "true" && text != "false" {
			return fmt.Errorf("must be true or false, not %q", text)
		}
		v.SetBool(text == "true")
	case v.CanFloat():
		x, err := ParseNumber(text)
		if err != nil {
			return err
		}
		v.SetFloat(x)
	default:
		n, ok := parseExact(text)
		switch {
		case !ok || !n.IsInt():
			return fmt.Errorf("must be a whole number, not %q", text)
		case v.CanInt() && n.Num().IsInt64() && !v.OverflowInt(n.Num().Int64()):
			v.SetInt(n.Num().Int64())
		case v.CanUint() && n.Num().IsUint64() && !v.OverflowUint(n.Num().Uint64()):
			v.SetUint(n.Num().Uint64())
		default:
			return fmt.Errorf("cannot be %s: it is out of range", text)
		}
	}
	return nil
}

// parseExact reads 12, 0x1f, 1_000 or 1e9. A leading zero does not mean octal.
func parseExact(text string) (*big.Rat, bool) {
	if _, err := strconv.ParseUint(text, 0, 64); err != nil {
		if _, err := ParseNumber(text); err != nil {
			return nil, false
		}
	}
	return new(big.Rat).SetString(text)
}

// ParseNumber reads a finite number.
func ParseNumber(text string) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, fmt.Errorf("must be a number, not %q", text)
	}
	return x, nil
}
