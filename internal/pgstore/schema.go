package pgstore

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/msmq/msmq/internal/store"
)

//go:embed schema1.sql
var schema1 string

// upgrades[n] takes the schema from version n to the next. Released ones never change.
var upgrades = []string{schema1}

// The SQLSTATEs that the schema's functions raise.
const (
	codeFenced      = "MQ001"
	codeRewound     = "MQ002"
	codeLockTimeout = "55P03"
)

// upgradeScript goes as one message, so that a client that freezes cannot leave its locks held.
const upgradeScript = `
SELECT pg_advisory_xact_lock(1836281201, 0); -- "msmq"
CREATE TABLE IF NOT EXISTS msmq_schema AS SELECT 0 AS version;
DO $upgrade$ BEGIN
    IF (SELECT version FROM msmq_schema) = %d THEN
        EXECUTE $script$%s$script$;
        UPDATE msmq_schema SET version = version + 1;
    END IF;
END $upgrade$`

func upgradeSchema(ctx context.Context, conn *pgx.Conn) error {
	var version int
	err := conn.QueryRow(ctx, `SELECT version FROM msmq_schema`, pgx.QueryExecModeSimpleProtocol).Scan(&version)
	if err != nil && sqlState(err) != "42P01" { // undefined_table
		return err
	}
	if version > len(upgrades) {
		return fmt.Errorf("%w: its schema has version %d, and this program knows up to %d", store.ErrVersion, version, len(upgrades))
	}
	for ; version < len(upgrades); version++ {
		if _, err := conn.Exec(ctx, fmt.Sprintf(upgradeScript, version, upgrades[version])); err != nil {
			return fmt.Errorf("making the tables: %w", err)
		}
	}
	return nil
}
