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
	looks  []uint32  // at which each tick came in the first run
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
	t := &timeline{ticks: make([][]int32, events), looks: []uint32{0}}
	for _, s := range runs[0] {
		if 4*agreeing[s.event] >= 3*len(runs) {
			t.clocks, t.looks = append(t.clocks, s.event), append(t.looks, s.look)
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
	var last anchor
	for i, ahead := 0, 0; i < len(r); i++ {
		for ahead < len(r) && (ahead <= i || ticks[ahead] == 0) {
			ahead++
		}
		if s := r[i]; ticks[i] == 0 && len(t.ticks[s.event]) > 0 {
			own := t.ticks[s.event]
			first, _ := slices.BinarySearch(own, last.tick+1)
			end := len(own)
			if ahead < len(r) {
				end, _ = slices.BinarySearch(own, ticks[ahead])
			}
			spare := len(own) - first - int(counts[s.event]-seen[s.event])
			seen[s.event]++
			if first < end {
				ticks[i] = t.fit(own[first:min(end, first+1+max(spare, 0))], last, s.look, spare < 0)
			}
		}
		if ticks[i] != 0 {
			last = anchor{ticks[i], r[i].look}
		}
	}
	return ticks
}

// anchor is a tick, and the look at which it came.
type anchor struct {
	tick int32
	look uint32
}

// lateness is how long after its usual time a tick came, if it came at this look.
func (t *timeline) lateness(tick int32, look uint32, last anchor) int64 {
	return int64(look) - int64(last.look) - int64(t.looks[tick]) + int64(t.looks[last.tick])
}

// fit picks the candidate that was due nearest to a look. A clock with surplus ticks drops one that is far too early.
func (t *timeline) fit(candidates []int32, last anchor, look uint32, surplus bool) int32 {
	for len(candidates) > 1 && t.lateness(candidates[0], look, last)+t.lateness(candidates[1], look, last) > 0 {
		candidates = candidates[1:]
	}
	if surplus && -t.lateness(candidates[0], look, last) > int64(look-last.look) {
		return 0
	}
	return candidates[0]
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
	anchors := t.anchors(r, ticks)
	for _, each := range anchors {
		a.reached[each.tick] = true
	}
	for _, s := range r {
		// What one look shows has no order, so its ticks count only after all of it.
		for len(anchors) > 1 && anchors[1].look < s.look {
			anchors = anchors[1:]
		}
		if events[s.event].isChange() {
			a.marks[s.event] = append(a.marks[s.event], mark{at(anchors[0].tick, s.look-anchors[0].look), s.outcome})
		}
	}
	for _, marks := range a.marks {
		slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.when, b.when) })
	}
	return a
}

// anchors lists the latest tick of each look. Where a stretch took exactly its usual time, ticks that
// did not show are put back: a copy of a key byte is a good clock, until two bytes are equal.
func (t *timeline) anchors(r recording, ticks []int32) []anchor {
	all := []anchor{{}}
	add := func(a anchor) {
		if last := &all[len(all)-1]; last.look == a.look && len(all) > 1 {
			last.tick = max(last.tick, a.tick)
		} else {
			all = append(all, a)
		}
	}
	for i, tick := range ticks {
		if tick == 0 {
			continue
		}
		if last := all[len(all)-1]; t.lateness(tick, r[i].look, last) == 0 {
			for lost := last.tick + 1; lost < tick; lost++ {
				add(anchor{lost, last.look + t.looks[lost] - t.looks[last.tick]})
			}
		}
		add(anchor{tick, r[i].look})
	}
	return all
}
