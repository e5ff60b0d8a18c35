package attack

import (
	"cmp"
	"math"
	"slices"
)

// moment is a time that compares across runs: a tick, and the looks since.
type moment uint64

const lastOffset = math.MaxUint32

func at(tick int32, offset uint32) moment { return moment(tick)<<32 | moment(offset) }

func (m moment) tick() int32 { return int32(m >> 32) }

// timeline lines runs up although their instruction counts differ. A clock is an
// event that occurs equally often whatever the key, and a tick is one of its occurrences.
type timeline struct {
	ticks  [][]int32 // for each event, the numbers of its ticks; tick 0 is the start of the run
	clocks []int32   // the event of each tick from 1 on
}

func (r recording) counts(events int) []int32 {
	counts := make([]int32, events)
	for _, s := range r {
		counts[s.event]++
	}
	return counts
}

// newTimeline numbers the ticks in the order of the first run. A clock may be wrong in a quarter of the runs.
func newTimeline(runs []recording, events int) *timeline {
	usual, agreeing := runs[0].counts(events), make([]int, events)
	for _, r := range runs {
		for id, count := range r.counts(events) {
			if count == usual[id] {
				agreeing[id]++
			}
		}
	}
	t := &timeline{ticks: make([][]int32, events)}
	for _, s := range runs[0] {
		if 4*agreeing[s.event] >= 3*len(runs) {
			t.clocks = append(t.clocks, s.event)
			t.ticks[s.event] = append(t.ticks[s.event], int32(len(t.clocks)))
		}
	}
	return t
}

// identify gives the tick that each sighting is, or 0. A clock with its usual count is
// simply counted. One that lost or gained a tick is fitted in between those.
func (t *timeline) identify(r recording) []int32 {
	counts, seen := r.counts(len(t.ticks)), make([]int32, len(t.ticks))
	ticks := make([]int32, len(r))
	for i, s := range r {
		if own := t.ticks[s.event]; len(own) == int(counts[s.event]) {
			ticks[i] = own[seen[s.event]]
			seen[s.event]++
		}
	}
	var last int32
	for i, ahead := 0, 0; i < len(r); i++ {
		for ahead < len(r) && (ahead <= i || ticks[ahead] == 0) {
			ahead++
		}
		if own := t.ticks[r[i].event]; ticks[i] == 0 {
			n, _ := slices.BinarySearch(own, last+1)
			if n == len(own) || ahead < len(r) && own[n] >= ticks[ahead] {
				continue
			}
			ticks[i] = own[n]
		}
		last = ticks[i]
	}
	return ticks
}

// identifyLossy is identify for a run in which no clock can be trusted to have all its ticks.
func (t *timeline) identifyLossy(r recording) []int32 {
	var clocks, places []int32
	for i, s := range r {
		if len(t.ticks[s.event]) > 0 {
			clocks, places = append(clocks, s.event), append(places, int32(i))
		}
	}
	ticks := make([]int32, len(r))
	commonSubsequence(clocks, t.clocks, func(x, y int32) { ticks[places[x]] = y + 1 })
	return ticks
}

// mark is a change of a site, placed in time.
type mark struct {
	when moment
	outcome
}

// aligned is a run on a timeline.
type aligned struct {
	marks   [][]mark // for each event that is a change, in order of time
	reached []bool   // for each tick, whether time was counted from it
}

func (t *timeline) align(r recording, ticks []int32, events []event) aligned {
	a := aligned{marks: make([][]mark, len(events)), reached: make([]bool, len(t.clocks)+1)}
	for id, count := range r.counts(len(events)) {
		if count > 0 && events[id].isChange() {
			a.marks[id] = make([]mark, 0, count)
		}
	}
	var tick int32
	var since uint32
	a.reached[0] = true
	for i := 0; i < len(r); {
		// What one look shows has no order, so its ticks count only after all of it.
		look, latest := r[i].look, int32(0)
		for ; i < len(r) && r[i].look == look; i++ {
			if s := r[i]; events[s.event].isChange() {
				a.marks[s.event] = append(a.marks[s.event], mark{at(tick, look-since), s.outcome})
			}
			latest = max(latest, ticks[i])
		}
		if latest != 0 {
			tick, since, a.reached[latest] = latest, look, true
		}
	}
	for _, marks := range a.marks {
		slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.when, b.when) })
	}
	return a
}
