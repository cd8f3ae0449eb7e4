package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/internal/pgstore/pgtest"
	"github.com/msmq/msmq/message"
)

const postgresCount = 500_000

func init() {
	bare := single("postgres-copy", bareCopy).labelled("bare COPY")
	mainTable.add(50,
		row{name: "postgres", title: "recoverable, into PostgreSQL", unit: perSecond, target: target{atLeast: 0.5},
			ours: single("postgres", func(l *lab) (float64, error) { return intoPostgres(l, false) }), against: bare},
		row{name: "postgres-drained", title: "recoverable, through PostgreSQL", unit: perSecond,
			ours: single("postgres-drained", func(l *lab) (float64, error) { return intoPostgres(l, true) }), against: bare})
}

// postgres starts a database with default settings, beside the run's folder: as root it runs as another user.
func (l *lab) postgres() (*pgtest.Server, error) {
	bin := os.Getenv(pgtest.Variable)
	if bin == "" {
		return nil, errors.New("set " + pgtest.Variable + " to PostgreSQL's folder of programs, or add -skip postgres")
	}
	db, err := pgtest.New(bin, filepath.Dir(l.dir))
	if err == nil {
		l.atEnd(db.Remove)
	}
	return db, err
}

func intoPostgres(l *lab, drained bool) (float64, error) {
	db, err := l.postgres()
	if err != nil {
		return 0, err
	}
	s, err := l.serve("--store", db.URL("bench"), "--queue", "q")
	if err != nil {
		return 0, err
	}
	sender, err := s.sender(message.Recoverable, kib, "q")
	if err != nil {
		return 0, err
	}
	n := l.count(postgresCount)
	jobs, left := []func(context.Context) error{streaming(sender, n)}, n
	if drained {
		jobs, left = append(jobs, s.receiver("q", n)), 0
	}
	found, err := rate(l, n, jobs...)
	if err != nil {
		return 0, err
	}
	return found, s.verify(n, left)
}

// bareCopy is one binary COPY, and so one commit, into a table without an index.
func bareCopy(l *lab) (float64, error) {
	db, err := l.postgres()
	if err != nil {
		return 0, err
	}
	conn, err := pgx.Connect(l.ctx, db.Database())
	if err != nil {
		return 0, err
	}
	defer conn.Close(l.ctx)
	if _, err := conn.Exec(l.ctx, "CREATE TABLE bodies (body bytea)"); err != nil {
		return 0, err
	}
	l.version = "PostgreSQL " + conn.PgConn().ParameterStatus("server_version")
	n, body := l.count(postgresCount), []any{load.Body(kib)}
	return rate(l, n, func(ctx context.Context) error {
		copied, err := conn.CopyFrom(ctx, pgx.Identifier{"bodies"}, []string{"body"}, pgx.CopyFromSlice(n, func(int) ([]any, error) { return body, nil }))
		if err == nil && copied != int64(n) {
			err = fmt.Errorf("%d rows were copied, not %d", copied, n)
		}
		return err
	})
}
