package reconcile

import (
	"context"
	"errors"
	"maps"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/staleness"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/status"
)

// Commit implements pass.Loop.
func (p *objectPass[T]) Commit(ctx context.Context, owner client.Object) error {
	if !p.first.present {
		return pass.ErrOutdated
	}
	edited := owner.(T)
	err := p.storeAndConfirm(ctx, edited)
	if errors.Is(err, errGone) {
		err = pass.ErrOutdated
	}
	if err == nil || errors.Is(err, pass.ErrOutdated) {
		reflect.ValueOf(edited).Elem().Set(reflect.ValueOf(p.loop.copyOf(p.stored)).Elem())
	}
	return err
}

// storeAndConfirm sends one request as a rule: the locked write of the status, or else a read.
func (p *objectPass[T]) storeAndConfirm(ctx context.Context, edited T) error {
	read := p.stored
	before, errBefore := status.Of(read)
	after, errAfter := status.Of(edited)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	if reflect.DeepEqual(before, after) {
		if err := p.refresh(ctx); err != nil {
			return err
		}
	}
	return p.write(ctx, "writing status", func() (*patch, error) {
		current, err := status.Of(p.stored)
		if err != nil {
			return nil, err
		}
		sameState := reflect.DeepEqual(withoutConditions(before), withoutConditions(current))
		if !sameState || staleness.Outdated(read, p.stored) || terminating(read) != terminating(p.stored) {
			return nil, pass.ErrOutdated
		}
		merged := status.Merge(before, after, current)
		if reflect.DeepEqual(merged, current) {
			return nil, nil
		}
		return p.statusPatch(current, merged)
	})
}

// withoutConditions returns the part of a status in which a handler may keep the state of a
// procedure. Other controllers add conditions of their own.
func withoutConditions(decoded any) map[string]any {
	fields, _ := decoded.(map[string]any)
	rest := maps.Collect(maps.All(fields))
	delete(rest, "conditions")
	return rest
}
