package cycles

// Cause is what cycles were spent on.
type Cause int

// The causes.
const (
	Issue      Cause = iota // one cycle for each instruction
	Annulled                // delay slots that did not run
	Access                  // the further cycles of loads and stores
	Jump                    // of jmpl
	Multiply                // of multiplications and divisions
	Float                   // of floating-point operations
	Trap                    // of system calls and window flushes
	Interlock               // waiting for a result
	WindowTrap              // overflows and underflows
	ICacheMiss
	Decryption // of what instruction-cache misses fetch
	DCacheMiss
	Causes // how many there are
)

func (c Cause) String() string {
	return [Causes]string{"issue", "annulled", "access", "jump", "multiply", "float", "trap", "interlock",
		"window_trap", "icache_miss", "decryption", "dcache_miss"}[c]
}

// Breakdown is what some part of a run took.
type Breakdown struct {
	By                         [Causes]uint64
	ICacheMisses, DCacheMisses uint64
	Overflows, Underflows      uint64
}

// Total is the cycles of all causes.
func (b Breakdown) Total() (total uint64) {
	for _, n := range b.By {
		total += n
	}
	return total
}

// Instructions is how many ran.
func (b Breakdown) Instructions() uint64 { return b.By[Issue] }

// add adds other to b.
func (b *Breakdown) add(other Breakdown) { b.addTimes(&other, 1) }

// Sub takes other from b.
func (b *Breakdown) Sub(other Breakdown) { b.addTimes(&other, ^uint64(0)) }

func (b *Breakdown) addTimes(other *Breakdown, times uint64) {
	for cause, n := range other.By {
		b.By[cause] += times * n
	}
	b.ICacheMisses += times * other.ICacheMisses
	b.DCacheMisses += times * other.DCacheMisses
	b.Overflows += times * other.Overflows
	b.Underflows += times * other.Underflows
}
