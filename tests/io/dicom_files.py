"""DICOM files made to order, with a patient whose identifiers must not get out."""

import imagecodecs
import numpy as np
from pydicom import Dataset, FileDataset, encaps, uid
from pydicom.dataset import FileMetaDataset

IDENTIFIERS = {
    "PatientName": "Quixote^Zebedee",
    "PatientID": "QZ7731904",
    "PatientBirthDate": "19470823",
    "AccessionNumber": "ACC5509127",
    "InstitutionName": "Windmill Infirmary",
}
XA, ENHANCED_XA = uid.XRayAngiographicImageStorage, uid.EnhancedXAImageStorage
OCT, PHOTOGRAPH = uid.OphthalmicTomographyImageStorage, uid.OphthalmicPhotography8BitImageStorage
MODALITIES = {XA: "XA", ENHANCED_XA: "XA", OCT: "OPT", PHOTOGRAPH: "OP"}
ENCODERS = {
    uid.JPEGLosslessSV1: lambda frame, bits: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=bits),
    uid.JPEGLSLossless: lambda frame, bits: imagecodecs.jpegls_encode(frame),
    uid.JPEG2000Lossless: lambda frame, bits: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True),
    uid.JPEGBaseline8Bit: lambda frame, bits: imagecodecs.jpeg8_encode(frame, level=98),
}
LOSSLESS = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def groups(**macros):
    """One functional-groups item: groups(PixelMeasuresSequence={"PixelSpacing": ...})."""
    return item(**{macro: [item(**attributes)] for macro, attributes in macros.items()})


def write_dicom(path, pixels, storage=XA, syntax=uid.ExplicitVRLittleEndian, colour=False, spoil=None, **attributes):
    """`pixels` is ([frame,] row, column[, RGB]). `spoil` may change the list of compressed frames."""
    frames = pixels if pixels.ndim == 3 + colour else pixels[None]
    meta = FileMetaDataset()
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = syntax, storage
    meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    dataset = FileDataset(path, {}, file_meta=meta, preamble=bytes(128))
    dataset.update(IDENTIFIERS)
    bits = attributes.get("BitsStored", 8 * pixels.itemsize)
    dataset.update(
        {
            "SOPClassUID": storage,
            "SOPInstanceUID": meta.MediaStorageSOPInstanceUID,
            "StudyInstanceUID": "1.2.3.4.1",
            "SeriesInstanceUID": uid.generate_uid(),
            "Modality": MODALITIES.get(storage, "OT"),
            "Rows": frames.shape[1],
            "Columns": frames.shape[2],
            "SamplesPerPixel": 3 if colour else 1,
            "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
            "BitsAllocated": 8 * pixels.itemsize,
            "BitsStored": bits,
            "HighBit": bits - 1,
            "PixelRepresentation": int(pixels.dtype.kind == "i"),
            **({"PlanarConfiguration": 0} if colour else {}),
            **({"NumberOfFrames": len(frames)} if len(frames) > 1 or storage in (OCT, ENHANCED_XA) else {}),
            **attributes,
        }
    )
    if syntax in ENCODERS:
        encoded = [bytes(ENCODERS[syntax](np.ascontiguousarray(frame), bits)) for frame in frames]
        dataset.add_new("PixelData", "OB", encaps.encapsulate(spoil(encoded) if spoil else encoded))
        dataset["PixelData"].is_undefined_length = True
    else:
        dataset.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", frames.tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path)
    return path


def oct_geometry(depths, spacing=(0.004, 0.012)):
    """The functional groups of parallel B-scans at `depths` along y. `spacing` is DICOM's: down, then across."""
    shared = groups(
        PixelMeasuresSequence={"PixelSpacing": list(spacing), "SliceThickness": 0.02},
        PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]},
    )
    return {
        "FrameOfReferenceUID": "1.2.3.4.2",
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": [
            groups(PlanePositionSequence={"ImagePositionPatient": [3, round(depth, 6), 7]}) for depth in depths
        ],
    }
