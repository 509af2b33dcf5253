"""The parts of MuJoCo's C interface that compiled code uses.

Each class lists the fields that are used of the C struct of its name. Their offsets come from the bindings' own
description of the structs, and `check_layouts` confirms them against a live model.
"""

import ctypes
import functools
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import mujoco
import numpy as np

from butfor.compiled.structs import Struct
from butfor.compiled.vectors import Matrix, Quaternion, Vector
from butfor.sim.engines.libraries import Library
from butfor.sim.engines.records import CArray, Int32, struct_of

MUJOCO = Library("MuJoCo", "mujoco-core", known_to_work="4.2.0")

with MUJOCO.looking_up("its C library, or a constant of it,"):
    C_LIBRARY = ctypes.CDLL(str(list(Path(mujoco.__file__).parent.glob("*mujoco.*"))[0]))  # noqa: RUF015

    GEOM_TYPES = int(mujoco.mjtGeom.mjNGEOMTYPES)
    MOST_GEOM_CONTACTS = int(mujoco.mjMAXCONPAIR)

    PLANE_GEOM = int(mujoco.mjtGeom.mjGEOM_PLANE)
    SPHERE_GEOM = int(mujoco.mjtGeom.mjGEOM_SPHERE)
    CAPSULE_GEOM = int(mujoco.mjtGeom.mjGEOM_CAPSULE)
    CYLINDER_GEOM = int(mujoco.mjtGeom.mjGEOM_CYLINDER)
    BOX_GEOM = int(mujoco.mjtGeom.mjGEOM_BOX)
    MESH_GEOM = int(mujoco.mjtGeom.mjGEOM_MESH)

    MOTOR_ROW = int(mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF)
    LIMIT_ROW = int(mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)
    CONTACT_ROW = int(mujoco.mjtConstraint.mjCNSTR_CONTACT_ELLIPTIC)

    DENSE = int(mujoco.mjtJacobian.mjJAC_DENSE)
    SPARSE = int(mujoco.mjtJacobian.mjJAC_SPARSE)

NO_CALLBACKS = '<option><flag actuation="disable" spring="disable" damper="disable"/></option>'
"""Compiling a model steps it once. With these options, that does not run the callbacks that a user has installed."""

C_SCALARS = {
    "mjtNum": "f8",
    "double": "f8",
    "float": "f4",
    "mjtSize": "i8",
    "int64_t": "i8",
    "size_t": "u8",
    "uintptr_t": "u8",
    "uint64_t": "u8",
    "int": "i4",
    "unsigned int": "i4",
    "mjtByte": "u1",
    "mjtBool": "u1",
    "char": "u1",
}


def struct_layout(name: str) -> np.dtype[Any]:
    """The layout of the whole of one of MuJoCo's structs."""
    return _layout(import_module("mujoco.introspect.structs").STRUCTS[name])


def _layout(node: Any) -> np.dtype[Any]:
    nodes = import_module("mujoco.introspect.ast_nodes")
    if isinstance(node, nodes.PointerType):
        return np.dtype("u8")
    if isinstance(node, nodes.ArrayType):
        return np.dtype((_layout(node.inner_type), tuple(node.extents)))
    if isinstance(node, nodes.ValueType):
        return np.dtype(C_SCALARS[node.name]) if node.name in C_SCALARS else struct_layout(node.name)
    return np.dtype([(field.name, _layout(field.type)) for field in node.fields], align=True)


def fields_of(name: str, record: type) -> Struct:
    """The fields of `record`, at the offsets that they have in MuJoCo's struct of this name."""
    with MUJOCO.looking_up(f"the struct {name}"):
        whole = struct_layout(name)
        picked = struct_of(record, whole)
    declared = struct_of(record).dtype
    for field in declared.names:
        if whole[field] != declared[field]:
            raise MUJOCO.refusal(f"{name}.{field} is of type {whole[field]}, and not {declared[field]}")
    return picked


class MjPreContact:
    dist: float
    pos: Vector
    normal: Vector


PRE_CONTACT = fields_of("mjPreContact", MjPreContact)
PreContactPointer = CArray[Annotated[MjPreContact, PRE_CONTACT]]


class MjContact:
    dist: float
    friction: tuple[float, float, float, float, float]
    mu: float
    dim: Int32
    geom: tuple[Int32, Int32]
    efc_address: Int32  # its first row


CONTACT = fields_of("mjContact", MjContact)


class MjOption:
    timestep: float
    tolerance: float
    jacobian: Int32  # `DENSE` or `SPARSE`


OPTION = fields_of("mjOption", MjOption)
OptionPointer = CArray[Annotated[MjOption, OPTION]]


class MjModel:
    nv: int  # the number of DOFs
    nC: int  # the number of entries in the mass matrix
    geom_size: CArray[Vector]
    geom_rbound: CArray[float]  # the radius of a bounding sphere, or zero for a plane
    geom_user: CArray[float]


MODEL = fields_of("mjModel", MjModel)
ModelPointer = CArray[Annotated[MjModel, MODEL]]

with MUJOCO.looking_up("the field mjModel.opt"):
    OPTION_OFFSET: int = dict(struct_layout("mjModel").fields or {})["opt"][1]


class MjData:
    """MuJoCo calls a row of the constraint problem an "efc". Rows of dry friction come first, then limits."""

    geom_xpos: CArray[Vector]
    geom_xquat: CArray[Quaternion]
    geom_xmat: CArray[Matrix]

    ncon: Int32  # the number of contacts
    nefc: Int32  # of rows
    nf: Int32  # of rows of dry friction, which here are motors
    nl: Int32  # of rows of limits
    nJ: Int32  # of entries in the Jacobian
    nisland: Int32
    contact: CArray[Annotated[MjContact, CONTACT]]

    # For each DOF.
    qacc: CArray[float]  # the solution
    qacc_smooth: CArray[float]  # the acceleration without constraints
    qfrc_smooth: CArray[float]  # the force without constraints
    qacc_warmstart: CArray[float]  # the solver's first guess

    # For each row.
    efc_type: CArray[Int32]
    efc_id: CArray[Int32]  # which contact it belongs to
    efc_R: CArray[float]  # its compliance: a force f leaves its acceleration short of the reference by R f
    efc_D: CArray[float]  # 1 / R
    efc_frictionloss: CArray[float]  # the largest force of dry friction
    efc_vel: CArray[float]  # its velocity before the step
    efc_aref: CArray[float]  # its reference acceleration
    efc_force: CArray[float]  # the solution
    efc_b: CArray[float]  # the solver's own
    efc_state: CArray[Int32]  # the solver's own
    efc_island: CArray[Int32]

    # The Jacobian. The last four describe it when it is sparse.
    efc_J: CArray[float]
    efc_J_colind: CArray[Int32]  # for each entry: its DOF
    efc_J_rowadr: CArray[Int32]  # for each row: where it starts,
    efc_J_rownnz: CArray[Int32]  # how many entries it has,
    efc_J_rowsuper: CArray[Int32]  # and how many of the next rows have the same DOFs


DATA = fields_of("mjData", MjData)
DataPointer = CArray[Annotated[MjData, DATA]]


def address_of(symbol: str) -> int:
    """The address of one of the library's functions or tables."""
    with MUJOCO.looking_up(f"the symbol {symbol}"):
        return ctypes.addressof(ctypes.c_char.in_dll(C_LIBRARY, symbol))


def view(address: int, struct: Struct) -> np.void:
    """The struct at an address, as a writable NumPy record."""
    memory = (ctypes.c_char * struct.dtype.itemsize).from_address(address)
    record: np.void = np.frombuffer(memory, struct.dtype)[0]
    return record


@functools.cache
def check_layouts() -> None:
    """Refuse to run unless the structs, as laid out here, show what the bindings show of a ball on a floor."""
    with MUJOCO.looking_up("a field of its structs"):
        model = mujoco.MjModel.from_xml_string(
            f"""<mujoco>{NO_CALLBACKS}<size nuser_geom="1"/><option jacobian="sparse"/><worldbody>
            <geom type="plane" size="1 1 1"/><body pos="0 0 .9"><freejoint/><geom size="1"/></body>
            </worldbody></mujoco>"""
        )
        data = mujoco.MjData(model)
        mujoco.mj_fwdPosition(model, data)
        _check_fields(MODEL, model._address, model)
        _check_fields(OPTION, model._address + OPTION_OFFSET, model.opt)
        _check_fields(DATA, data._address, data)
        _check_fields(CONTACT, data.contact.dist.ctypes.data, data.contact[0])


def _check_fields(struct: Struct, address: int, binding: object) -> None:
    record = view(address, struct)
    for name in struct.dtype.names:
        if name == "contact":  # the bindings show it as a list of objects, and not as an array
            continue
        expected = getattr(binding, name)
        is_pointer = isinstance(expected, np.ndarray) and not struct.dtype[name].shape
        if is_pointer:
            expected = expected.ctypes.data
        if not np.array_equal(record[name], expected):
            raise MUJOCO.refusal(f"it does not keep '{name}' where butfor expects it")
