package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Apply makes all the changes or, if one fails, takes back those already made.
// Folders that a removal leaves empty are removed too.
func Apply(changes []Change) error {
	var tx transaction
	for _, change := range changes {
		if err := tx.apply(change); err != nil {
			return errors.Join(err, tx.rollBack())
		}
	}
	if err := tx.commit(); err != nil {
		return err
	}
	for _, change := range changes {
		if change.New == nil {
			removeWhileEmpty(filepath.Dir(change.Path))
		}
	}
	return nil
}

// Revert takes back changes that [Apply] has made.
func Revert(changes []Change) error {
	inverse := make([]Change, len(changes))
	for i, c := range changes {
		inverse[i] = Change{Path: c.Path, Old: c.New, New: c.Old}
	}
	return Apply(inverse)
}

// transaction keeps old files under hidden names until every change is made.
type transaction struct {
	undo    []func() error
	backups []string
}

func (tx *transaction) apply(c Change) error {
	if c.New == nil {
		return tx.setAside(c.Path)
	}
	if err := tx.makeDir(filepath.Dir(c.Path)); err != nil {
		return err
	}
	// A file appears whole or not at all: a truncated one would not be known as ours.
	draft := hiddenSibling(c.Path)
	tx.undo = append(tx.undo, func() error { return os.RemoveAll(draft) })
	if err := os.WriteFile(draft, c.New, 0o666); err != nil {
		return err
	}
	if c.Old != nil {
		if err := tx.setAside(c.Path); err != nil {
			return err
		}
	}
	return tx.rename(draft, c.Path)
}

func (tx *transaction) setAside(path string) error {
	backup := hiddenSibling(path)
	tx.backups = append(tx.backups, backup)
	return tx.rename(path, backup)
}

func (tx *transaction) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	tx.undo = append(tx.undo, func() error { return os.Rename(to, from) })
	return nil
}

func (tx *transaction) makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := tx.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	tx.undo = append(tx.undo, func() error { return os.Remove(dir) })
	return nil
}

func (tx *transaction) rollBack() error {
	var errs []error
	for _, undo := range slices.Backward(tx.undo) {
		errs = append(errs, undo())
	}
	return errors.Join(errs...)
}

func (tx *transaction) commit() error {
	var errs []error
	for _, backup := range tx.backups {
		errs = append(errs, os.Remove(backup))
	}
	return errors.Join(errs...)
}

// hiddenSibling returns an unused path beside path that the go command ignores.
func hiddenSibling(path string) string {
	return filepath.Join(filepath.Dir(path), ".reconciler-gen-"+rand.Text())
}

func removeWhileEmpty(dir string) {
	// Remove refuses a folder with files in it, but not a link to one.
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && os.Remove(dir) == nil {
		removeWhileEmpty(filepath.Dir(dir))
	}
}
