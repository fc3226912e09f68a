package manifest

import (
	"fmt"
	"runtime"
)

// The versions that this build was tested with. Runtimes that speak the same
// protocol differ in safety, so no other is accepted.
const (
	// SDKVersion is the version of the Go Copilot SDK.
	SDKVersion = "1.0.35"
	// RuntimeVersion is the version that the native runtime reports.
	RuntimeVersion = "1.0.112"
	// PackageVersion is the version of the npm package that holds the runtime.
	PackageVersion = "1.0.34"
)

// Package is the npm package that holds the runtime for one platform.
type Package struct {
	// Platform is npm's name for the system and processor, such as linux-x64.
	Platform string
	// ArchiveSHA512 is the hex digest of the package's tarball.
	ArchiveSHA512 string
	// ArchiveBytes is the size of the tarball.
	ArchiveBytes int64
	// listings pin the manifest's list of files in each format, so that whoever can change
	// a file cannot hide that by rewriting the manifest. An install writes the newest.
	listings map[format]string
}

var packages = map[string]Package{
	"linux/amd64": {
		Platform:      "linux-x64",
		ArchiveSHA512: "ff7052e3c827c759847d75e408efeb78566e7557446f7f81386fa1ed2742ff3836e701e0e45bc3474cdeb0d6057efe3b5bdcce1a8e9222756729ff4ed4c849ee",
		ArchiveBytes:  83783981,
		listings: map[format]string{
			withSHA256: "6e5c674ad2839dbea3efd8ba1e932d3893d25130a8b87e65a915c0bdb78b96c2",
			withBLAKE3: "b839f330d9501981744f3f51556237848a18a89e81162cea6b47a7231fe6c626",
		},
	},
	"linux/arm64": {
		Platform:      "linux-arm64",
		ArchiveSHA512: "4f55165592d0ffac902285ef2c47a936a2e2fb5e7e071064932416e016cdd67f9627a48c7142455413952175db0c5846edefb12cbd884f34414bfa11647d3a5f",
		ArchiveBytes:  88794251,
		listings:      map[format]string{withSHA256: "55959071394f50b71037225ebf1530e85dcc32fb22faeb42fed40a6f3fb1fd74"},
	},
}

// Pinned returns the package for the platform that this program runs on.
func Pinned() (Package, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	pkg, ok := packages[platform]
	if !ok {
		return Package{}, fmt.Errorf("no native runtime is pinned for %s: use linux/amd64 or linux/arm64", platform)
	}
	return pkg, nil
}

// Spec names the package and its version as npm does.
func (p Package) Spec() string {
	return "@github/copilot-sdk-" + p.Platform + "@" + PackageVersion
}
