package collect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/wire"
)

// Bounds of the v2 collector.
const (
	maxFiles         = 10_000
	maxFileBytes     = 16 << 20
	maxPatchBytes    = 8 << 20
	maxManifestBytes = 32 << 20
	maxBundleBytes   = 512 << 20
	maxPackageBytes  = packageHeaderBytes + maxFiles*fileLengthBytes + maxTotalBytes
	// maxEntries counts directories too, which are otherwise free to make.
	maxEntries = 100_000
)

const (
	workspaceContainer = "buildtest-workspace-collector"
	workspaceContract  = 2
)

type step string

const (
	stepPrepare step = "prepare"
	stepCapture step = "capture"
	stepExport  step = "export"
	stepHold    step = "hold"
)

var gitObjectID = regexp.MustCompile(`^[0-9a-f]{40}$`)

type workspaceRequest struct {
	request
	PreparingWorkspace bool   `json:"preparingWorkspace"`
	Source             source `json:"source"`
}

// source pins the seed, and says where it came from.
type source struct {
	ContractVersion            int                  `json:"contractVersion"`
	Identity                   wire.SessionIdentity `json:"identity"`
	TenantID                   string               `json:"tenantId"`
	ActorIssuer                string               `json:"actorIssuer"`
	ActorSubject               string               `json:"actorSubject"`
	SourceControlPinID         string               `json:"sourceControlPinId"`
	AcceptedSelectionHash      string               `json:"acceptedSelectionHash"`
	SourceControlResource      resource             `json:"sourceControlResource"`
	WorkspaceID                string               `json:"workspaceId"`
	WorkspaceIncarnationID     string               `json:"workspaceIncarnationId"`
	BranchName                 string               `json:"branchName"`
	BaseSHA                    string               `json:"baseSha"`
	BaselineTreeSHA            string               `json:"baselineTreeSha"`
	SeedReference              string               `json:"seedReference"`
	SeedSHA256                 wire.Hash            `json:"seedSha256"`
	SeedByteLength             int64                `json:"seedByteLength"`
	BundleSHA256               wire.Hash            `json:"bundleSha256"`
	BundleByteLength           int64                `json:"bundleByteLength"`
	BaselineManifestSHA256     wire.Hash            `json:"baselineManifestSha256"`
	BaselineManifestByteLength int64                `json:"baselineManifestByteLength"`
}

// resource differs from [wire.Resource] in that its seam may be a number.
type resource struct {
	Seam       jsontext.Value `json:"seam"`
	ProviderID string         `json:"providerId"`
	ResourceID string         `json:"resourceId"`
	Generation int64          `json:"generation"`
}

func (r workspaceRequest) validate() error {
	return errors.Join(
		r.validateWithin(maxTotalBytes),
		r.Source.validate(),
		need(r.Source.Identity.ProjectID == r.Checkpoint.ProjectID && r.Source.Identity.RunID == r.Checkpoint.RunID,
			"source.identity and checkpoint must name the same project and run"),
		need(!slices.ContainsFunc(r.Outputs, func(o output) bool { return !isSourcePath(o.RelativePath) }),
			"no output may be inside .git"),
	)
}

func (s source) validate() error {
	seam := string(s.SourceControlResource.Seam)
	packageBytes := s.packageBytes()
	return errors.Join(
		need(s.ContractVersion == workspaceContract, "source.contractVersion must be %d", workspaceContract),
		need(seam == "11" || seam == `"sourceControl"`, "source.sourceControlResource.seam must be 11 or sourceControl"),
		needText("source.tenantId", s.TenantID, maxTextLength),
		needText("source.workspaceId", s.WorkspaceID, maxTextLength),
		needText("source.branchName", s.BranchName, maxTextLength),
		need(gitObjectID.MatchString(s.BaseSHA) && gitObjectID.MatchString(s.BaselineTreeSHA),
			"source.baseSha and baselineTreeSha must be 40 lowercase hex digits"),
		need(s.SeedSHA256.Valid() && s.BundleSHA256.Valid() && s.BaselineManifestSHA256.Valid(),
			"each SHA-256 of source must be 64 lowercase hex digits"),
		need(s.BaselineManifestByteLength >= 1 && s.BaselineManifestByteLength <= maxManifestBytes,
			"source.baselineManifestByteLength must be 1 to %d", maxManifestBytes),
		need(s.BundleByteLength >= 1 && s.BundleByteLength <= maxBundleBytes, "source.bundleByteLength must be 1 to %d", maxBundleBytes),
		need(packageBytes >= packageHeaderBytes && packageBytes <= maxPackageBytes,
			"source.seedByteLength must leave %d to %d bytes for the package", packageHeaderBytes, maxPackageBytes),
	)
}

func (s source) packageBytes() int64 {
	return s.SeedByteLength - seedHeaderBytes - s.BaselineManifestByteLength - s.BundleByteLength
}

// directory is the name, in the workspace, of the folder that holds the repository.
func (s source) directory() string {
	id := wire.HashText(strings.Join([]string{s.TenantID, s.Identity.ProjectID, s.Identity.RunID, s.WorkspaceID}, "\x00"))
	return "buildtest-" + string(id[:32])
}

// isSourcePath reports whether Git could track a file at p.
func isSourcePath(p string) bool {
	return isRelative(p) && !strings.Contains(strings.ToLower("/"+p+"/"), "/.git/")
}

// job is one step of the v2 collector.
type job struct {
	workspaceRequest
	process
	podUID string
	store  store
}

// receiptHead starts the receipts of both prepare and capture.
type receiptHead struct {
	operation
	PodUID                 string    `json:"podUid"`
	RepositoryRelativePath string    `json:"repositoryRelativePath"`
	SeedSHA256             wire.Hash `json:"seedSha256"`
}

func (j job) head() receiptHead {
	return receiptHead{j.operation, j.podUID, j.repositoryPath(), j.Source.SeedSHA256}
}

func (j job) repositoryPath() string { return j.Source.directory() + "/" + repositoryName }

// collectWorkspace is the v2 collector.
func (p process) collectWorkspace(ctx context.Context, arg string, s step, podUID string) error {
	req, err := decodeRequest[workspaceRequest](arg)
	if err != nil {
		return err
	}
	st, err := newStore(p.getenv(envStateDir), req, podUID)
	if err != nil {
		return err
	}
	j := job{req, p, podUID, st}

	var work func(context.Context) error
	switch {
	case s == stepHold:
		return j.hold(ctx)
	case s == stepPrepare && req.PreparingWorkspace:
		work = func(ctx context.Context) error { return j.once(ctx, j.prepare) }
	case s == stepCapture && !req.PreparingWorkspace:
		work = func(ctx context.Context) error { return j.once(ctx, j.capture) }
	case s == stepExport && !req.PreparingWorkspace:
		work = j.export
	default:
		return errRequest.because("there is no step %q with preparingWorkspace %t", s, req.PreparingWorkspace)
	}
	return bounded(ctx, func(ctx context.Context) error {
		// Environment reads this line before it sends the seed.
		if _, err := fmt.Fprintln(p.stdout, "AWPODIO2", podUID, req.RequestFingerprint); err != nil {
			return err
		}
		return work(ctx)
	})
}

// once reads the seed and prints the operation's receipt. It calls produce only
// if there is no receipt yet, so a repeated step gives the first one's result.
func (j job) once(ctx context.Context, produce func(context.Context, *seed, *scratch) (record, error)) error {
	work, err := j.store.newScratch()
	if err != nil {
		return err
	}
	defer work.remove()

	// A read that is blocked when ctx ends never returns, and would leave the scratch behind.
	disarm := context.AfterFunc(ctx, work.remove)
	// The sender waits for the seed to be read, whatever the result.
	s, err := readSeed(j.stdin, j.Source, work)
	if !disarm() {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	rec, err := j.store.once(work, func() (record, error) { return produce(ctx, s, work) })
	if err != nil {
		return err
	}
	return printLine(j.stdout, []byte(rec.Receipt))
}

// refusal tells a workspace that breaks a rule from one that could not be read.
func refusal(err error) error {
	for _, broken := range []error{workspace.ErrLink, workspace.ErrNotRegular, workspace.ErrOtherMount, workspace.ErrLimit, fs.ErrNotExist, unix.ENOTDIR} {
		if errors.Is(err, broken) {
			return errWorkspace.because("%w", err)
		}
	}
	return err
}
