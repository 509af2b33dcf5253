"""The parts of MuJoCo's C interface that compiled code uses, laid out from the bindings' own description of it."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.introspect import ast_nodes, structs

from butfor.compiled.structs import Struct
from butfor.errors import RunError

SCALARS = {
    "f8": ("mjtNum", "double"),
    "f4": ("float",),
    "i8": ("mjtSize", "int64_t"),
    "u8": ("size_t", "uintptr_t", "uint64_t"),
    "i4": ("int", "unsigned int"),
    "u1": ("mjtByte", "mjtBool", "char"),
}
CODES = {name: code for code, names in SCALARS.items() for name in names}

PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
SPHERE = int(mujoco.mjtGeom.mjGEOM_SPHERE)
CAPSULE = int(mujoco.mjtGeom.mjGEOM_CAPSULE)
CYLINDER = int(mujoco.mjtGeom.mjGEOM_CYLINDER)
BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
GEOM_TYPES = int(mujoco.mjtGeom.mjNGEOMTYPES)
MOST_POINTS = int(mujoco.mjMAXCONPAIR)

MOTOR_ROW = int(mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF)
LIMIT_ROW = int(mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)
CONTACT_ROW = int(mujoco.mjtConstraint.mjCNSTR_CONTACT_ELLIPTIC)
DENSE, SPARSE = int(mujoco.mjtJacobian.mjJAC_DENSE), int(mujoco.mjtJacobian.mjJAC_SPARSE)

INERT = '<option><flag actuation="disable" spring="disable" damper="disable"/></option>'
"""Compiling a model steps it once. With these options, that does not run the callbacks that a user has installed."""


def layout(node: Any) -> np.dtype[Any]:
    if isinstance(node, ast_nodes.PointerType):
        return np.dtype("u8")
    if isinstance(node, ast_nodes.ArrayType):
        return np.dtype((layout(node.inner_type), tuple(node.extents)))
    if isinstance(node, ast_nodes.ValueType):
        return np.dtype(CODES[node.name]) if node.name in CODES else layout(structs.STRUCTS[node.name])
    return np.dtype([(field.name, layout(field.type)) for field in node.fields], align=True)


def struct(name: str, values: str, **pointers: Any) -> Struct:
    """The named fields of one of MuJoCo's structs, with what each pointer among them points to."""
    whole = layout(structs.STRUCTS[name])
    fields = {field: whole[field] for field in values.split()} | {field: [kind] for field, kind in pointers.items()}
    return Struct(fields, whole)


POINT = struct("mjPreContact", "dist pos normal")
CONTACT = struct("mjContact", "dist friction mu dim geom efc_address")
OPTION = struct("mjOption", "timestep tolerance jacobian")
MODEL = struct("mjModel", "nv nC", geom_size="3f8", geom_rbound="f8", geom_user="f8")
OPTION_OFFSET = layout(structs.STRUCTS["mjModel"]).fields["opt"][1]  # type: ignore[index]
ROW_NUMBERS = ("efc_D", "efc_R", "efc_frictionloss", "efc_vel", "efc_aref", "efc_b", "efc_force")
ROW_INTEGERS = ("efc_type", "efc_id", "efc_state", "efc_J_rownnz", "efc_J_rowadr", "efc_J_rowsuper")
DATA = struct(
    "mjData",
    "ncon nf nl nefc nJ nisland",
    contact=CONTACT,
    geom_xpos="3f8",
    geom_xquat="4f8",
    geom_xmat="9f8",
    **dict.fromkeys(("qacc", "qacc_smooth", "qfrc_smooth", "qacc_warmstart", "efc_J", *ROW_NUMBERS), "f8"),
    **dict.fromkeys(("efc_J_colind", "efc_island", *ROW_INTEGERS), "i4"),
)

LIBRARY = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("*mujoco.*"))))


def address_of(symbol: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(LIBRARY, symbol))


def view(address: int, kind: Struct) -> Any:
    """The struct at an address, as a writable NumPy record."""
    return np.frombuffer((ctypes.c_char * kind.dtype.itemsize).from_address(address), kind.dtype)[0]


@functools.cache
def check_layouts() -> None:
    """Refuse to run unless the structs, as laid out here, show what the bindings show of a ball on a floor."""
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco>{INERT}<size nuser_geom="1"/><option jacobian="sparse"/><worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 .9"><freejoint/><geom size="1"/></body></worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    places = (
        (MODEL, model._address, model),
        (OPTION, model._address + OPTION_OFFSET, model.opt),
        (DATA, data._address, data),
        (CONTACT, data.contact.dist.ctypes.data, data.contact[0]),
    )
    for kind, address, bound in places:
        for name in set(kind.dtype.names) - {"contact"}:
            seen, expected = view(address, kind)[name], getattr(bound, name)
            if isinstance(expected, np.ndarray) and not seen.shape:
                expected = expected.ctypes.data
            if not np.array_equal(seen, expected):
                raise RunError(
                    f"MuJoCo {mujoco.__version__} does not keep '{name}' where butfor expects it; "
                    "run: pip install --force-reinstall 'mujoco-core==4.2.*'"
                )
