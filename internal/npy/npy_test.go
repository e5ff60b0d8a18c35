package npy

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"testing"
)

func TestNumPyReadsWhatWeWrite(t *testing.T) {
	spool, err := NewSpool(t.TempDir(), Type[uint8](), 2)
	if err != nil {
		t.Fatal(err)
	}
	defer spool.Close()
	spool.Append([]byte{1, 2})
	spool.Append([]byte{3, 255})

	var stream bytes.Buffer
	for _, err := range []error{
		Write(&stream, []float32{1.5, -2, 3, 4, 5, 6}, 2, 3),
		Write(&stream, []int16{-7}),
		Write(&stream, []uint64{}),
		spool.Save(&stream),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	python := exec.Command("/usr/bin/python3", "-c", `
import io, sys, numpy
f = io.BytesIO(sys.stdin.buffer.read())
for _ in range(4):
    a = numpy.load(f)
    print(a.dtype, a.tolist())`)
	python.Stdin = &stream
	got, err := python.CombinedOutput()
	const want = "float32 [[1.5, -2.0, 3.0], [4.0, 5.0, 6.0]]\nint16 [-7]\nuint64 []\nuint8 [[1, 2], [3, 255]]"
	if err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("NumPy read (%v):\n%s\nwant:\n%s", err, got, want)
	}
}

func TestWrongShapeIsRefused(t *testing.T) {
	if Write(io.Discard, []uint8{1, 2, 3}, 2, 2) == nil {
		t.Error("3 elements were written as 2x2")
	}
}
