package warehouse

import (
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/emulator/dialect"
)

// AdminRole is the role at the top of every account.
const AdminRole = "ACCOUNTADMIN"

const (
	publicRole     = "PUBLIC"
	sharedDatabase = "SNOWFLAKE"

	// The database roles of SNOWFLAKE. IMPORTED PRIVILEGES is kept as one more.
	usageViewer  = "SNOWFLAKE.USAGE_VIEWER"
	objectViewer = "SNOWFLAKE.OBJECT_VIEWER"
	importer     = sharedDatabase
)

// global names an object that belongs to no database.
func global(kind Kind, name string) Name { return Name{Object: name, Space: kind} }

func (c catalog) account() *Object { return c[global(kindAccount, string(kindAccount))] }

func systemGrants(privilege string, roles ...string) []grant {
	return mapped(roles, func(role string) grant { return grant{Privilege: privilege, To: role, Created: time.Now()} })
}

// furnish adds whatever is missing of what a new account has.
func (tx *Tx) furnish() {
	const security, system, users = "SECURITYADMIN", "SYSADMIN", "USERADMIN"
	for _, o := range []Object{
		{Kind: kindAccount, Name: global(kindAccount, string(kindAccount)), Owner: AdminRole, Grants: slices.Concat(
			systemGrants(manageGrants, security), systemGrants("CREATE NETWORK POLICY", security),
			systemGrants("CREATE ROLE", users), systemGrants("CREATE USER", users),
			systemGrants("CREATE DATABASE", system), systemGrants("CREATE WAREHOUSE", system),
			mapped(reservedPrivileges(), func(privilege string) grant { return systemGrants(privilege, AdminRole)[0] }),
		)},
		{Kind: kindRole, Name: global(kindRole, AdminRole)},
		{Kind: kindRole, Name: global(kindRole, publicRole)},
		{Kind: kindRole, Name: global(kindRole, security), Grants: systemGrants(usage, AdminRole)},
		{Kind: kindRole, Name: global(kindRole, system), Grants: systemGrants(usage, AdminRole)},
		{Kind: kindRole, Name: global(kindRole, users), Grants: systemGrants(usage, security)},
		{Kind: kindDatabase, Name: Name{Database: sharedDatabase}, Grants: systemGrants(usage, publicRole)},
		{Kind: kindDatabaseRole, Name: global(kindDatabaseRole, importer), Grants: systemGrants(usage, AdminRole)},
		{Kind: kindDatabaseRole, Name: global(kindDatabaseRole, usageViewer)},
		{Kind: kindDatabaseRole, Name: global(kindDatabaseRole, objectViewer)},
	} {
		tx.provide(&o)
	}
	for kind, name := range map[Kind]Name{kindDatabase: Home().database(), kindSchema: Home()} {
		if tx.catalog[name] == nil {
			o := tx.newObject(kind, name)
			o.Owner = AdminRole
			tx.put(o)
		}
	}
}

// unsaved is the ID of a built-in object that nothing has changed. It is not
// stored until then, which keeps the start of an emulator quick.
const unsaved = -1

func (tx *Tx) provide(o *Object) {
	if tx.catalog[o.Name] == nil {
		o.ID, o.Created, o.Builtin = unsaved, time.Now(), true
		tx.edit()[o.Name] = o
	}
}

func alterAccount(x *execution) *Result {
	o := x.catalog.account().clone()
	if r := x.rights(); r != nil && !r["SECURITYADMIN"] {
		refuse(o)
	}
	x.alterSettings(o, settings{networkPolicy: policySetting})
	x.put(o)
	return done()
}

// disown takes away what refers to an object that is about to go.
func (x *execution) disown(gone *Object) {
	name := gone.Name.Object
	switch {
	case gone.Kind == kindPolicy && x.catalog.where(func(o *Object) bool { return o.Settings[networkPolicy] == name }) != nil:
		dialect.Fail(dialect.CodeArguments, "Cannot perform Drop operation on network policy %s. The policy is attached to a user or to the account; unset it first.", name)
	case gone.Kind == kindRole && name == x.session.Role:
		dialect.Fail(dialect.CodeArguments, "Cannot drop role %s as it is the current primary role.", name)
	case gone.Kind != kindRole && gone.Kind != kindUser:
		return
	}
	held := func(g grant) bool { return g.To == name && g.ToUser == (gone.Kind == kindUser) }
	owned := func(o *Object) bool { return gone.Kind == kindRole && o.Owner == name }
	for _, o := range x.catalog.where(func(o *Object) bool { return owned(o) || slices.ContainsFunc(o.Grants, held) }) {
		o = o.clone()
		if o.Grants = slices.DeleteFunc(o.Grants, held); owned(o) {
			o.Owner = x.session.Role
		}
		x.put(o)
	}
}

func use(x *execution) *Result {
	if x.Accept("SECONDARY ROLES NONE") {
		return done()
	}
	kind := Kind(x.OneOf("DATABASE", "SCHEMA", "ROLE", "WAREHOUSE"))
	written := x.Name()
	switch {
	case kind != "":
	case len(written) == 1:
		kind = kindDatabase
	default:
		kind = kindSchema
	}
	name := x.session.Scope.resolve(kind, written)
	x.End()
	if x.catalog[name] == nil || kind != kindRole && !x.catalog.usable(x.rights(), name) {
		dialect.Fail(dialect.CodeUnusable, "Object does not exist, or operation cannot be performed.")
	}
	switch kind {
	case kindRole:
		if !x.catalog.available(*x.session)[name.Object] {
			dialect.Fail(dialect.CodeNotAssigned, "Requested role '%s' is not assigned to the executing user. Specify another role to activate.", name)
		}
		x.session.Role = name.Object
	case kindWarehouse:
		x.session.Warehouse = name.Object
	case kindDatabase:
		x.session.Scope = Name{Database: name.Database, Schema: "PUBLIC"}
	default:
		x.session.Scope = name
	}
	return done()
}

// available gives the roles that a session may take: all of them, unless its
// user came from CREATE USER.
func (c catalog) available(s Session) rights {
	if s.UserID != 0 {
		return c.heldBy(s.User)
	}
	all := rights{}
	for _, o := range c.where(func(o *Object) bool { return o.Kind == kindRole }) {
		all[o.Name.Object] = true
	}
	return all
}
