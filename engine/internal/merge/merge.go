// Package merge joins sorted streams of points into one, keeping the winner
// wherever a series has a time twice. Ingest, queries and maintenance all merge
// through it, so they cannot disagree. It imports only model.
package merge

import (
	"context"

	"github.com/casementdb/casement/engine/internal/model"
)

// Source streams chunks in order of key and time.
type Source interface {
	// Next returns the next chunk, never an empty one, or nil at the end. The
	// chunk is the caller's to change until the next call; its strings stay valid.
	Next(ctx context.Context) (*model.Chunk, error)
}

// A merged chunk ends soon after either of these sizes.
const (
	chunkPoints = 8 << 10
	chunkTexts  = 64 // each may keep a block in memory
)

// head is the unread part of a source's current chunk.
type head struct {
	source Source
	chunk  *model.Chunk
	next   int
}

func (h *head) time() model.Time { return h.chunk.Times[h.next] }

func (h *head) before(other *head) bool {
	if order := h.chunk.Compare(other.chunk.Key); order != 0 {
		return order < 0
	}
	return h.time() < other.time()
}

type merger struct {
	unstarted []Source
	heap      []*head
	out       model.Chunk
}

// New returns the merge of sources. Their order does not matter, nor does it if
// one repeats another.
func New(sources ...Source) Source {
	if len(sources) == 1 {
		return sources[0]
	}
	return &merger{unstarted: sources}
}

func (m *merger) start(ctx context.Context) error {
	for _, source := range m.unstarted {
		chunk, err := source.Next(ctx)
		if err != nil {
			return err
		}
		if chunk != nil {
			m.heap = append(m.heap, &head{source: source, chunk: chunk})
		}
	}
	m.unstarted = nil
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
	return nil
}

func (m *merger) Next(ctx context.Context) (*model.Chunk, error) {
	if m.unstarted != nil {
		if err := m.start(ctx); err != nil {
			return nil, err
		}
	}
	if len(m.heap) == 0 {
		return nil, nil
	}
	out := &m.out
	out.Key = m.heap[0].chunk.Key
	out.Reset()
	for {
		top := m.heap[0]
		last := out.Len() - 1
		switch {
		case last >= 0 && top.time() == out.Times[last]:
			m.contest(top)
		case out.Len() >= chunkPoints || len(out.Texts) >= chunkTexts:
			return out, nil // only here is every rival of the last point settled
		default:
			m.takeRun(top)
		}
		if err := m.advance(ctx); err != nil {
			return nil, err
		}
		if len(m.heap) == 0 || m.heap[0].chunk.Key != out.Key {
			return out, nil
		}
	}
}

// contest holds top's next point against the last one taken.
func (m *merger) contest(top *head) {
	last := m.out.Len() - 1
	if rival := top.chunk.At(top.next); rival.Beats(m.out.At(last)) {
		m.out.Points = m.out.Slice(0, last)
		m.out.Append(rival)
	}
	top.next++
}

// takeRun takes top's points for as long as no other source has an earlier one.
func (m *merger) takeRun(top *head) {
	end := top.chunk.Len()
	for _, child := range m.heap[1:min(3, len(m.heap))] {
		if end > top.next+1 && child.time() < top.chunk.Times[end-1] && child.chunk.Key == top.chunk.Key {
			_, end = top.chunk.Search(model.Range{Min: top.time(), Max: child.time()})
		}
	}
	m.out.AppendRange(&top.chunk.Points, top.next, end)
	top.next = end
}

// advance restores the heap after points were taken from its top.
func (m *merger) advance(ctx context.Context) (err error) {
	top := m.heap[0]
	if top.next == top.chunk.Len() {
		top.next = 0
		if top.chunk, err = top.source.Next(ctx); err != nil {
			return err
		}
		if top.chunk == nil {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
	}
	m.siftDown(0)
	return nil
}

// siftDown is written out because container/heap's calls through an interface
// would be made for every row.
func (m *merger) siftDown(parent int) {
	heap := m.heap
	for child := 2*parent + 1; child < len(heap); child = 2*parent + 1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[parent]) {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		parent = child
	}
}
