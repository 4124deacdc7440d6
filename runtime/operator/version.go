package operator

import (
	"fmt"
	"runtime/debug"
)

// buildVersion returns the version that the go command has stamped on the program. In a git
// checkout that is the tag or names the commit, and says whether files were modified.
func buildVersion() string {
	build, found := debug.ReadBuildInfo()
	if !found || build.Main.Version == "" {
		return "(unknown)"
	}
	return fmt.Sprintf("%s, built with %s", build.Main.Version, build.GoVersion)
}
