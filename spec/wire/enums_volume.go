package wire

import "github.com/go-json-experiment/json/jsontext"

// VolumeOwnerKind is the kind of a volume's owner.
type VolumeOwnerKind string

// The values of VolumeOwnerKind.
const (
	VolumeOwnerRun   VolumeOwnerKind = "run"
	VolumeOwnerAgent VolumeOwnerKind = "agent"
	VolumeOwnerTeam  VolumeOwnerKind = "team"
)

func (VolumeOwnerKind) values() []VolumeOwnerKind {
	return []VolumeOwnerKind{VolumeOwnerRun, VolumeOwnerAgent, VolumeOwnerTeam}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (v *VolumeOwnerKind) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, v) }

// BindingMode tells whether a volume serves one environment or several.
type BindingMode string

// The values of BindingMode.
const (
	BindingEnvironment BindingMode = "environment"
	BindingShared      BindingMode = "shared"
)

func (BindingMode) values() []BindingMode { return []BindingMode{BindingEnvironment, BindingShared} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (b *BindingMode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, b) }

// AccessMode tells how a volume may be mounted.
type AccessMode string

// The values of AccessMode.
const (
	AccessReadWriteOnce AccessMode = "readWriteOnce"
	AccessReadWriteMany AccessMode = "readWriteMany"
	AccessReadOnlyMany  AccessMode = "readOnlyMany"
)

func (AccessMode) values() []AccessMode {
	return []AccessMode{AccessReadWriteOnce, AccessReadWriteMany, AccessReadOnlyMany}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (a *AccessMode) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, a) }

// Consistency is a volume's consistency guarantee.
type Consistency string

// The values of Consistency.
const (
	ConsistencyStrict   Consistency = "strict"
	ConsistencyEventual Consistency = "eventual"
)

func (Consistency) values() []Consistency {
	return []Consistency{ConsistencyStrict, ConsistencyEventual}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (c *Consistency) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, c) }

// ReclaimPolicy tells what becomes of a released volume.
type ReclaimPolicy string

// The values of ReclaimPolicy.
const (
	ReclaimDelete ReclaimPolicy = "delete"
	ReclaimRetain ReclaimPolicy = "retain"
)

func (ReclaimPolicy) values() []ReclaimPolicy { return []ReclaimPolicy{ReclaimDelete, ReclaimRetain} }

// UnmarshalJSONFrom reads a name in any case, or a number.
func (r *ReclaimPolicy) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, r) }

// DeletionPolicy tells what becomes of a volume when its owner is deleted.
type DeletionPolicy string

// The values of DeletionPolicy.
const (
	DeletionDelete DeletionPolicy = "delete"
	DeletionRetain DeletionPolicy = "retain"
	DeletionUnbind DeletionPolicy = "unbind"
)

func (DeletionPolicy) values() []DeletionPolicy {
	return []DeletionPolicy{DeletionDelete, DeletionRetain, DeletionUnbind}
}

// UnmarshalJSONFrom reads a name in any case, or a number.
func (d *DeletionPolicy) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return readEnum(dec, d) }
