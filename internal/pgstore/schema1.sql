CREATE TABLE msmq_managers (
    id    integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name  text NOT NULL UNIQUE,
    token bigint,                        -- of the only server that may write
    step  bigint NOT NULL DEFAULT 0,     -- how many changes it has made
    state text NOT NULL DEFAULT 'here' CHECK (state IN ('here', 'arriving', 'left')),
    move  text NOT NULL DEFAULT '',      -- the last migration
    head0 bytea,
    head1 bytea
);

-- A table of its own, so that a renewal never waits for a commit.
CREATE TABLE msmq_leases (
    manager integer PRIMARY KEY REFERENCES msmq_managers ON DELETE CASCADE,
    token   bigint,
    holder  text,
    renewed timestamptz
);

-- Frames, cut into pieces that fill a page each. That costs less than TOAST.
CREATE TABLE msmq_log (
    segment bigint NOT NULL,
    manager integer NOT NULL,
    start   integer NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (manager, segment, start)
) WITH (toast_tuple_target = 8160);
ALTER TABLE msmq_log ALTER data SET STORAGE PLAIN;

-- Tokens, keys and directory settings, under the names that they have in a data directory. Some are secret.
CREATE TABLE msmq_files (
    manager integer NOT NULL REFERENCES msmq_managers ON DELETE CASCADE,
    name    text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (manager, name)
);

-- Makes this transaction's commit wait for the disk and for synchronous replicas.
CREATE FUNCTION msmq_commit_durably() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('fsync') = 'off' THEN
        RAISE 'the database runs with fsync = off, and would lose messages in a power cut' USING ERRCODE = 'MQ003';
    END IF;
    IF current_setting('synchronous_commit') <> 'remote_apply' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

-- Begins each change. The latest may be repeated, since its outcome may be unknown; an older one may not.
CREATE FUNCTION msmq_fence(_id integer, _token bigint, _step bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE msmq_managers SET step = _step WHERE id = _id AND token = _token AND step IN (_step - 1, _step);
    IF FOUND THEN
        PERFORM msmq_commit_durably();
    ELSIF EXISTS (SELECT FROM msmq_managers WHERE id = _id AND token = _token AND step < _step) THEN
        RAISE 'the database has lost commits that it had confirmed' USING ERRCODE = 'MQ002';
    ELSE
        RAISE 'this server no longer holds the queue manager' USING ERRCODE = 'MQ001';
    END IF;
END $$;

-- Ends sessions of a holder, each of which has a shared advisory lock on the token.
CREATE FUNCTION msmq_evict(_token bigint, _pid integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND mode = 'ShareLock' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = _token
        AND pid = coalesce(_pid, pid) AND pid <> pg_backend_pid();
EXCEPTION WHEN insufficient_privilege THEN
    NULL; -- they are fenced all the same
END $$;

-- Takes the lease if it is free. Returns no row for an unknown name, and else who holds it, or NULL for the caller.
CREATE FUNCTION msmq_take(_name text, _create boolean, _token bigint, _holder text, _length interval)
RETURNS TABLE (taken integer, held_by text) LANGUAGE plpgsql SET lock_timeout = '1s' AS $$
DECLARE
    seen msmq_leases;
BEGIN
    PERFORM msmq_commit_durably();
    IF _create AND NOT EXISTS (SELECT FROM msmq_managers WHERE name = _name) THEN
        WITH made AS (INSERT INTO msmq_managers (name) VALUES (_name) ON CONFLICT DO NOTHING RETURNING id)
        INSERT INTO msmq_leases (manager) SELECT id FROM made;
    END IF;
    SELECT l.* INTO seen FROM msmq_leases l JOIN msmq_managers m ON m.id = l.manager WHERE m.name = _name;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    taken := seen.manager;
    held_by := coalesce(seen.holder, 'another server');
    -- A holder with no session left is dead, unless the database's restart ended them.
    IF seen.token IS NULL OR seen.token = _token
        OR clock_timestamp() > greatest(seen.renewed, pg_postmaster_start_time()) + _length
        OR seen.renewed > pg_postmaster_start_time() AND pg_try_advisory_xact_lock(seen.token)
    THEN
        PERFORM msmq_evict(seen.token, NULL); -- a frozen one may be inside a transaction
        UPDATE msmq_leases SET token = _token, holder = _holder, renewed = clock_timestamp()
        WHERE manager = taken AND (token, renewed) IS NOT DISTINCT FROM (seen.token, seen.renewed);
        IF FOUND THEN
            UPDATE msmq_managers SET token = _token, step = 0 WHERE id = taken;
            held_by := NULL;
        END IF;
    END IF;
    RETURN NEXT;
END $$;
