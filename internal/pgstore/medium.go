package pgstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/msmq/msmq/internal/store"
)

// pieceSize is the most that a row of msmq_log holds: with its key, it fills an 8 KiB page.
const pieceSize = 8096

// Medium is a store.Medium in PostgreSQL. Its reads and writes wait while the database is away.
type Medium struct {
	place Place
	log   *slog.Logger
	id    int32
	token int64
	state state
	move  string
	files *table

	keeper, writer, reader *lane
	step                   int64 // the writer's

	life  context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	mu          sync.Mutex
	sizes       map[uint64]int64 // where the rows of each segment end
	renewed     chan struct{}    // closed and replaced at each renewal
	attempts    context.Context
	cutAttempts context.CancelFunc
	trouble     error
}

// change is a statement with its arguments after the first, which is the queue manager's id.
type change struct {
	sql  string
	args []any
}

func sql(text string, args ...any) change { return change{text, args} }

// commit applies the changes in one fenced, synchronous transaction. Applying them twice must do no harm.
func (m *Medium) commit(changes ...change) error {
	m.writer.mu.Lock()
	defer m.writer.mu.Unlock()
	m.step++
	return m.do(m.writer, func(ctx context.Context, conn *pgx.Conn) error {
		var batch pgx.Batch
		batch.Queue(`SELECT msmq_fence($1, $2, $3)`, m.id, m.token, m.step)
		for _, c := range changes {
			batch.Queue(c.sql, append([]any{m.id}, c.args...)...)
		}
		return conn.SendBatch(ctx, &batch).Close()
	})
}

// query calls each after scanning a row. The statement takes the id and the token first, and yields no row
// only if the token is stale: so what a successor has changed cannot pass for damage.
func (m *Medium) query(c change, into []any, each func()) error {
	m.reader.mu.Lock()
	defer m.reader.mu.Unlock()
	return m.do(m.reader, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, c.sql, append([]any{m.id, m.token}, c.args...)...) // the rows hold the error
		tag, err := pgx.ForEachRow(rows, into, func() error {
			each()
			return nil
		})
		if err == nil && tag.RowsAffected() == 0 {
			return errTakenOver
		}
		return err
	})
}

// load hops from each segment's last row to that of the one before, so a backlog does not slow a takeover.
func (m *Medium) load() error {
	const lastRow = `SELECT l.segment, l.start + length(l.data) AS size FROM msmq_log l WHERE l.manager = $1 %s
		ORDER BY l.segment DESC, l.start DESC LIMIT 1`
	var segment uint64
	var size int64
	m.sizes = map[uint64]int64{}
	return m.query(sql(`WITH RECURSIVE ends AS ((`+fmt.Sprintf(lastRow, "")+`)
			UNION ALL SELECT before.* FROM ends, LATERAL (`+fmt.Sprintf(lastRow, "AND l.segment < ends.segment")+`) before)
		SELECT state, move, coalesce(segment, 0), coalesce(size, 0) FROM msmq_managers LEFT JOIN ends ON true WHERE id = $1 AND token = $2`),
		[]any{&m.state, &m.move, &segment, &size}, func() {
			if segment > 0 {
				m.sizes[segment] = size
			}
		})
}

// ReadHead implements store.Medium, as do the methods below.
func (m *Medium) ReadHead() (slots [2][]byte, err error) {
	err = m.query(sql(`SELECT head0, head1 FROM msmq_managers WHERE id = $1 AND token = $2`), []any{&slots[0], &slots[1]}, func() {})
	return slots, err
}

// WriteHead replaces a slot.
func (m *Medium) WriteHead(slot int, p []byte) error {
	return m.commit(sql(fmt.Sprintf(`UPDATE msmq_managers SET head%d = $2 WHERE id = $1`, slot), p))
}

// Segments returns the numbers of the segments.
func (m *Medium) Segments() ([]uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.sizes)), nil
}

// Write replaces the segment's rows from the offset on. It leaves out the padding, which reads as zeros.
func (m *Medium) Write(segment uint64, offset int64, p []byte) error {
	p = p[:max(len(bytes.TrimRight(p, "\x00")), min(len(p), 1))]
	err := m.commit(
		sql(`DELETE FROM msmq_log WHERE manager = $1 AND segment = $2 AND start >= $3`, segment, offset),
		sql(`INSERT INTO msmq_log (manager, segment, start, data)
			SELECT $1, $2, $3 + at, substring($4::bytea FROM at + 1 FOR $5) FROM generate_series(0, length($4::bytea) - 1, $5::integer) at`,
			segment, offset, p, pieceSize))
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sizes[segment] = offset + int64(len(p))
	}
	return err
}

// Read fills p.
func (m *Medium) Read(segment uint64, offset int64, p []byte) error {
	m.mu.Lock()
	size, exists := m.sizes[segment]
	m.mu.Unlock()
	if !exists {
		return fmt.Errorf("%s: %w", m.Name(segment), fs.ErrNotExist)
	}
	if clear(p); offset >= size {
		return m.Err()
	}
	var start int64
	var data pgtype.DriverBytes
	return m.query(sql(`SELECT coalesce(l.start, 0), l.data FROM msmq_managers m
		LEFT JOIN msmq_log l ON l.manager = $1 AND l.segment = $3 AND l.start > $4 AND l.start < $5 WHERE m.id = $1 AND m.token = $2`,
		segment, offset-pieceSize, offset+int64(len(p))), []any{&start, &data}, func() {
		copy(p[max(start-offset, 0):], data[min(max(offset-start, 0), int64(len(data))):])
	})
}

// Retire deletes a segment's rows.
func (m *Medium) Retire(segment uint64) error {
	err := m.commit(sql(`DELETE FROM msmq_log WHERE manager = $1 AND segment = $2`, segment))
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.sizes, segment)
	}
	return err
}

// Reserve promises everything: a database sets no space aside, and a full one counts as an outage.
func (m *Medium) Reserve(through uint64) uint64 { return through }

// SetSegmentSize does nothing, since segments take only the rows that are written.
func (m *Medium) SetSegmentSize(int64) {}

// Trim has nothing to free.
func (m *Medium) Trim(int) error { return nil }

// Spares is always zero.
func (m *Medium) Spares() int { return 0 }

// Name names a segment, or the head.
func (m *Medium) Name(segment uint64) string {
	if segment == 0 {
		return m.place.String()
	}
	return fmt.Sprintf("segment %d of %s", segment, m.place)
}

// Close gives up the lease.
func (m *Medium) Close() error {
	sound := m.Sound()
	m.end(store.ErrClosed)
	m.tasks.Wait()
	for _, l := range []*lane{m.writer, m.reader, m.keeper} {
		l.mu.Lock()
		if l == m.keeper && sound && errors.Is(m.Err(), store.ErrClosed) {
			m.release()
		}
		l.close()
		l.mu.Unlock()
	}
	return nil
}
