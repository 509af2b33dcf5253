"""The memory behind a `Workspace`: the scene's tables, MuJoCo's structures, and scratch of a size that always fits."""

from typing import Any

import mujoco
import numpy as np

from butfor.model.world import World
from butfor.sim.engines.mujoco import description, native, tables
from butfor.sim.engines.mujoco.contact_scratch import ContactScratch, contact_arrays
from butfor.sim.engines.mujoco.island_step import island_function
from butfor.sim.engines.mujoco.law import CONTACT_ROWS, ContactTarget
from butfor.sim.engines.mujoco.locks import MOST_LOCKS_PER_BODY
from butfor.sim.engines.mujoco.refining import refine_function
from butfor.sim.engines.mujoco.tables import FREE_DOFS
from butfor.sim.engines.mujoco.workspace import Workspace
from butfor.sim.engines.records import table_of

CONTACTS_PER_GEOM = 32
"""A world with more contact points than this for each geom, and for two to spare, is invalid."""

SLEEPING_PAIRS_PER_BODY = 6
"""An island with more touching pairs than this for each of its bodies can be held, but does not sleep."""

WIDEST_DENSE = 60
"""An island with more DOFs than this has a sparse Jacobian."""

CLOSED_FORM = True
"""Whether a single contact is solved without MuJoCo where that is possible."""

JOINT_ROWS = 3
"""A motor and two limits."""


class WorkspaceMemory:
    """Owns a `Workspace` and keeps alive everything that it points to.

    Attributes:
        work: The workspace, as a NumPy record.
        address: Its address, for compiled code.
    """

    def __init__(self, world: World) -> None:
        native.check_layouts()
        workspace = table_of(Workspace, 1)
        self.work: np.void = workspace[0]
        self.address: int = workspace.ctypes.data
        self._kept: list[object] = []

        geom_model = description.build_geom_model(world)
        contact_room = CONTACTS_PER_GEOM * (geom_model.ngeom + 2)
        self._describe_scene(world, geom_model)
        self._allocate_collision(len(world.bodies), geom_model, contact_room)
        self._allocate_solver(world, contact_room)

    def assign(self, **fields: Any) -> None:
        """Set fields of the workspace: a number as it is, and an array or one of MuJoCo's structs as its address."""
        self._assign_to(self.work, fields)

    def _assign_to(self, record: np.void, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            self._kept.append(value)
            if isinstance(value, np.ndarray):
                record[name] = value.ctypes.data
            elif isinstance(value, mujoco.MjModel | mujoco.MjData):
                record[name] = value._address
            else:
                record[name] = value

    def _describe_scene(self, world: World, geom_model: mujoco.MjModel) -> None:
        self.assign(
            whole_step=world.step,
            step=world.step,
            sleeping_pairs_per_body=SLEEPING_PAIRS_PER_BODY,
            body_count=len(world.bodies),
            joint_count=len(world.joints),
            pair_count=world.pair_count,
            shapes=description.describe_shapes(world, geom_model),
            geoms=description.describe_geoms(geom_model),
            wiring=description.describe_wiring(world),
            joint_order=description.parents_first(world),
        )

    def _allocate_collision(self, body_count: int, geom_model: mujoco.MjModel, contact_room: int) -> None:
        contact_scratch = table_of(ContactScratch, 1)
        self._assign_to(contact_scratch[0], contact_arrays(geom_model, contact_room, FREE_DOFS * body_count))
        contact_scratch["refine_function"] = refine_function().address
        self.assign(
            contact_scratch=contact_scratch,
            contact_room=contact_room,
            earlier_bodies=table_of(tables.RigidBody, body_count),
            box_lows=np.zeros((3, body_count)),
            box_highs=np.zeros((3, body_count)),
            neighbours=np.zeros(body_count, np.int64),
            geom_contacts=np.zeros(native.MOST_GEOM_CONTACTS, native.PRE_CONTACT.dtype),
            contacts=table_of(tables.PointContact, contact_room + 1),
            colliders=native.address_of("mjCOLLISIONFUNC"),
            geom_model=geom_model,
            geom_data=mujoco.MjData(geom_model),
        )

    def _allocate_solver(self, world: World, contact_room: int) -> None:
        """Make room for the largest island that a world could have."""
        body_count = len(world.bodies)
        most_tree_dofs = FREE_DOFS + len(world.joints)
        most_dofs = FREE_DOFS * sum(not solid.fixed for solid in world.bodies)
        most_rows = CONTACT_ROWS * contact_room + JOINT_ROWS * len(world.joints)
        most_rows += MOST_LOCKS_PER_BODY * len(world.bodies)
        widest_row = max(min(most_dofs, WIDEST_DENSE), 2 * most_tree_dofs)
        most_entries = most_rows * widest_row

        model = _build_solver_model(most_dofs, most_rows, most_entries)
        self.assign(
            closed_form=CLOSED_FORM,
            widest_dense=WIDEST_DENSE,
            most_tree_dofs=most_tree_dofs,
            island_function=island_function().address,
            members=np.zeros(body_count, np.int64),
            body_jacobians=table_of(tables.JacobianColumn, body_count, most_tree_dofs),
            biases=table_of(tables.BiasAcceleration, body_count),
            mass_matrix=np.zeros(most_tree_dofs**2),
            totals=table_of(tables.TreeTotals, body_count),
            resistance=np.zeros(most_dofs**2),
            free_motion=np.zeros((2, most_dofs)),
            targets=table_of(ContactTarget, contact_room),
            first_blocks=table_of(tables.RowBlock, most_rows),
            second_blocks=table_of(tables.RowBlock, most_rows),
            row_accelerations=np.zeros(most_rows),
            solve_function=native.address_of("mj_fwdConstraint"),
            solver_model=model,
            solver_options=model._address + native.OPTION_OFFSET,
            problem=self._build_problem(model, contact_room, most_rows, most_entries),
        )

    def _build_problem(self, model: mujoco.MjModel, contacts: int, rows: int, entries: int) -> mujoco.MjData:
        """An `MjData` with an identity mass matrix, whose constraint arrays are the engine's and not MuJoCo's own."""
        problem = mujoco.MjData(model)
        for mass_array in (problem.M, problem.qLD, problem.qLDiagInv):
            mass_array[:] = 1
        arrays: dict[str, Any] = {
            "contact": np.zeros(contacts, native.CONTACT.dtype),
            "qfrc_smooth": problem.qacc_smooth,  # with that mass matrix, force and acceleration are equal
            "efc_J": np.zeros(entries),
            "efc_J_colind": np.zeros(entries, np.int32),
        }
        for name in ("efc_D", "efc_R", "efc_frictionloss", "efc_vel", "efc_aref", "efc_b", "efc_force"):
            arrays[name] = np.zeros(rows)
        for name in ("efc_type", "efc_id", "efc_state", "efc_J_rownnz", "efc_J_rowadr", "efc_J_rowsuper"):
            arrays[name] = np.zeros(rows, np.int32)
        self._assign_to(native.view(problem._address, native.DATA), arrays)
        return problem


def _build_solver_model(dofs: int, rows: int, entries: int) -> mujoco.MjModel:
    """Enough free bodies whose mass matrix is the identity. An island uses as many of their DOFs as it has."""
    body = '<body><freejoint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/></body>'
    # A generous bound on the solver's stack, for its Hessian, its copies of the Jacobian and its vectors of rows.
    stack_bytes = 2**20 + 64 * (dofs**2 + entries) + 1024 * rows
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><size memory="{stack_bytes}"/>
        <option cone="elliptic" jacobian="dense"><flag island="disable"/></option>{native.NO_CALLBACKS}
        <worldbody>{body * (dofs // FREE_DOFS + 1)}</worldbody></mujoco>"""
    )
