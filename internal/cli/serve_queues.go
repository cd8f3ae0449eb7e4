package cli

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/pflag"

	"github.com/msmq/msmq/internal/config"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// declaredQueue is a queue that serve creates if it is missing.
type declaredQueue struct {
	place, name   string
	transactional bool
	entry         config.Node // empty if only the name was given
}

// fill reads the entry over options, which keep the settings that it does not name.
func (d *declaredQueue) fill(options queue.Options) (queue.Options, error) {
	var o queue.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&d.name, "name", d.name, "")
	flags.BoolVar(&d.transactional, "transactional", d.transactional, "")
	addQueueFlags(flags, &o)
	o = options
	_, err := d.entry.Fill(flags, nil)
	return o, err
}

func (s *server) readQueues(list config.Node) error {
	if _, single := list.Text(); single { // lines without a dash would run together as one name
		return list.Errorf("queues is a list: begin each entry with a dash and a space")
	}
	places := map[string]string{}
	for _, item := range list.Items() {
		d := declaredQueue{place: item.Place(), entry: item}
		if name, bare := item.Text(); bare {
			d = declaredQueue{place: d.place, name: name}
		}
		if _, err := d.fill(queue.Options{}); err != nil {
			return fmt.Errorf("%w (each of the queues reads \"- name: orders\", with its settings below)", err)
		}
		if strings.HasPrefix(strings.ToLower(d.name), "name:") {
			return item.Errorf("%q needs a plain space after its colon", d.name)
		}
		if d.name == "" {
			return item.Errorf("this queue has no name")
		}
		if path, err := packet.ParsePathName(d.name); err == nil { // checkQueues reports a bad name
			if first, repeated := places[path.Key()]; repeated {
				return item.Errorf("%s is already declared at %s", d.name, first)
			}
			places[path.Key()] = d.place
		}
		s.queues = append(s.queues, d)
	}
	return nil
}

// checkQueues creates the queues in memory, so that the queue manager's own rules judge them.
func (s *server) checkQueues(ctx context.Context) error {
	for _, name := range s.settings.Queues {
		s.queues = append(s.queues, declaredQueue{place: "--queue", name: name})
	}
	for _, name := range s.settings.TxQueues {
		s.queues = append(s.queues, declaredQueue{place: "--tx-queue", name: name, transactional: true})
	}
	if len(s.queues) == 0 {
		return nil
	}
	medium, err := store.OpenDir(vfs.NewMem(), "trial")
	if err != nil {
		return err
	}
	o := s.options
	trial, err := qm.OpenMedium(medium, store.Options{SegmentSize: 1 << 20}, qm.Options{Offline: true, Address: o.Address, Host: o.Host, Aliases: o.Aliases})
	if err != nil {
		return err
	}
	if err = s.declareQueues(ctx, trial); err != nil {
		err = misuse("%w", err)
	}
	return errors.Join(err, trial.Close())
}

func (s *server) createQueues(ctx context.Context) error { return s.declareQueues(ctx, s.manager) }

func (s *server) declareQueues(ctx context.Context, manager *qm.Manager) error {
	for _, d := range s.queues {
		if err := d.ensure(ctx, manager); err != nil {
			return fmt.Errorf("%s: %w", d.place, err)
		}
	}
	return nil
}

// ensure creates or updates the queue. One of the other kind would refuse every message meant for it.
func (d declaredQueue) ensure(ctx context.Context, manager *qm.Manager) error {
	q, err := manager.Queue(d.name)
	missing := errors.Is(err, queue.ErrNotFound)
	if err != nil && !missing {
		return err
	}
	options, err := d.fill(q.Options)
	switch {
	case err != nil:
		return err
	case missing:
		options.Transactional = d.transactional
		return manager.CreateQueue(ctx, d.name, options)
	case !q.System && q.Transactional != d.transactional:
		return fmt.Errorf("%s exists as a %s queue, which cannot be changed; delete it, or declare it as that kind", q.Name, queueKind(q))
	case reflect.DeepEqual(options, q.Options):
		return nil
	}
	return manager.UpdateQueue(ctx, d.name, options)
}
