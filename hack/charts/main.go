// Charts puts Helm charts through the same life with package chart and with Helm, and prints the differences.
//
//	go run ./hack/charts [-helm PROGRAM | -upgrade] FOLDER [NAME...]
//
// FOLDER has a folder for each chart. That holds the chart in chart/, and the values to install
// and to upgrade with in install.json and upgrade.json. Each tool gets a new control plane on
// loopback, which needs kube-controller-manager. The exit code is 1 if a difference is not on purpose.
//
// With -upgrade it moves each release from the chart in older/ to the chart in chart/, with no Helm.
// The exit code is then 1 if a key of a Secret changes or goes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	helm := flag.String("helm", "helm", "the `program` to compare with")
	upgrade := flag.Bool("upgrade", false, "upgrade from the chart in older/, and compare the keys of Secrets")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	agree, err := run(ctx, *helm, *upgrade, flag.Args())
	stop()
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "charts:", err)
		os.Exit(2)
	case !agree:
		os.Exit(1)
	}
}

func run(ctx context.Context, helm string, upgrade bool, args []string) (agree bool, err error) {
	if len(args) == 0 {
		return false, errors.New("usage: charts [-helm PROGRAM | -upgrade] FOLDER [NAME...]")
	}
	folders, err := findCharts(args[0], args[1:])
	if err != nil {
		return false, err
	}
	if upgrade {
		return upgradeAll(ctx, folders)
	}
	program, err := exec.LookPath(helm)
	if err != nil {
		return false, fmt.Errorf("%w: conda-forge has it as kubernetes-helm", err)
	}
	return compareAll(ctx, program, folders)
}

func upgradeAll(ctx context.Context, folders []string) (allKeep bool, err error) {
	allKeep = true
	for _, folder := range folders {
		err := withPlane(ctx, folder, func(p *plane) error {
			keeps, err := upgradeKeepsKeys(ctx, p)
			allKeep = allKeep && keeps
			return err
		})
		if err != nil {
			return false, fmt.Errorf("%s: %w", filepath.Base(folder), err)
		}
	}
	return allKeep, nil
}

func compareAll(ctx context.Context, helm string, folders []string) (agree bool, err error) {
	rows := []string{
		"| Chart | Objects | Jobs at install, upgrade, deletion | Generated fields | Writes at restart " +
			"| Requests when idle | Take-over | Left at deletion | Other differences |",
		strings.Repeat("|---", 9) + "|",
	}
	agree = true
	for _, folder := range folders {
		name, found := filepath.Base(folder), compare(ctx, helm, folder)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		fmt.Printf("%s: %d differences\n", name, len(found.differences))
		for _, difference := range found.differences {
			fmt.Println("  " + difference)
			agree = false
		}
		cells := strings.Join(found.cells[:], " | ")
		rows = append(rows, fmt.Sprintf("| %s | %s | %d |", name, cells, len(found.differences)))
	}
	fmt.Printf("\n%s\n", strings.Join(rows, "\n"))
	return agree, nil
}

func findCharts(root string, names []string) (folders []string, err error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() && (len(names) == 0 || slices.Contains(names, entry.Name())) {
			folders = append(folders, filepath.Join(root, entry.Name()))
		}
	}
	if len(folders) == 0 || len(folders) < len(names) {
		return nil, fmt.Errorf("%s lacks a folder for some chart", root)
	}
	return folders, nil
}
