package x86

// Leaf is one answer of cpuid.
type Leaf struct {
	Leaf, Subleaf      uint32
	HasSubleaves       bool
	EAX, EBX, ECX, EDX uint32
}

const (
	// FPU, TSC, CX8, CMOV, MMX, FXSR, SSE, SSE2
	leaf1EDX = 1<<0 | 1<<4 | 1<<8 | 1<<15 | 1<<23 | 1<<24 | 1<<25 | 1<<26
	// SSE3, PCLMULQDQ, SSSE3, CX16, SSE4.1, SSE4.2, MOVBE, POPCNT, AES
	leaf1ECX = 1<<0 | 1<<1 | 1<<9 | 1<<13 | 1<<19 | 1<<20 | 1<<22 | 1<<23 | 1<<25
	// BMI1, BMI2, ADX
	leaf7EBX = 1<<3 | 1<<8 | 1<<19
	// PKU, OSPKE
	leaf7ECX = 1<<3 | 1<<4
	// LAHF, LZCNT
	extendedECX = 1<<0 | 1<<5
	// SYSCALL, NX, RDTSCP, LM
	extendedEDX = 1<<11 | 1<<20 | 1<<27 | 1<<29
)

// CPUID is a Broadwell without AVX, and with protection keys. Leaves that are not listed read as zero.
// Hardened programs carry the same answers, so that they take the paths that were analysed.
var CPUID = []Leaf{
	{Leaf: 0, EAX: 7, EBX: 0x756e6547, EDX: 0x49656e69, ECX: 0x6c65746e}, // GenuineIntel
	{Leaf: 1, EAX: 0x306d2, EBX: 0x10800, ECX: leaf1ECX, EDX: leaf1EDX},
	{Leaf: 2, EAX: 0xff01}, // the caches are in leaf 4
	{Leaf: 4, Subleaf: 0, HasSubleaves: true, EAX: 0x121, EBX: 0x1c0003f, ECX: 63},
	{Leaf: 4, Subleaf: 1, HasSubleaves: true, EAX: 0x122, EBX: 0x1c0003f, ECX: 63},
	{Leaf: 4, Subleaf: 2, HasSubleaves: true, EAX: 0x143, EBX: 0x1c0003f, ECX: 511},
	{Leaf: 4, Subleaf: 3, HasSubleaves: true, EAX: 0x163, EBX: 0x3c0003f, ECX: 8191},
	{Leaf: 7, Subleaf: 0, HasSubleaves: true, EBX: leaf7EBX, ECX: leaf7ECX},
	{Leaf: 0x80000000, EAX: 0x80000001},
	{Leaf: 0x80000001, ECX: extendedECX, EDX: extendedEDX},
}

func cpuid(leaf, subleaf uint32) Leaf {
	for _, l := range CPUID {
		if l.Leaf == leaf && (!l.HasSubleaves || l.Subleaf == subleaf) {
			return l
		}
	}
	return Leaf{}
}
