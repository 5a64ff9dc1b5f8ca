"""Writes small image files with each format's own library, never with swarmseg."""

import numpy as np

UTM = {"crs": "EPSG:32632", "transform": (10, 0, 500_000, 0, -10, 5_600_000)}
OBLIQUE = np.array([[0, -2, 0, 90], [1.5, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1.0]])


def noise(shape, dtype="uint8", seed=0):
    """Values from 1 to 200, or across the whole range of a wider unsigned type."""
    top = 65535 if np.dtype(dtype) == np.uint16 else 200
    return np.random.default_rng(seed).integers(1, top, shape).astype(dtype)


def geotiff(path, bands, *, colours=None, valid=None, **profile):
    """`bands` is (C, Y, X)."""
    import rasterio

    profile = UTM | {"driver": "GTiff"} | profile
    profile["transform"] = profile["transform"] and rasterio.Affine(*profile["transform"])
    count, height, width = bands.shape
    sizes = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with rasterio.open(path, "w", **sizes, **profile) as dataset:
        if colours:
            dataset.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
        dataset.write(bands)
        if valid is not None:
            dataset.write_mask(valid)
    return path


def nifti(path, voxels, affine=OBLIQUE, scale=None):
    import nibabel

    image = nibabel.Nifti1Image(voxels, affine)
    image.set_qform(affine, 1)
    image.set_sform(affine, 4)
    image.header.set_xyzt_units("mm", "sec")
    if scale:
        image.header.set_slope_inter(*scale)
    image.to_filename(path)
    return path


def dicom(path, pixels, height=None, photometric="MONOCHROME2", finish=None, **attributes):
    """An axial slice at `height`, or several frames. `finish(dataset)` runs before it is saved."""
    import pydicom

    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.SeriesInstanceUID = "1.2.3"
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    dataset.PixelSpacing = [0.5, 0.25]
    if height is not None:
        dataset.ImagePositionPatient = [10, 20, height]
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    dataset.update(attributes)
    if finish:
        finish(dataset)
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path
